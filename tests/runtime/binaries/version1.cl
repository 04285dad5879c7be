// The source of version1.bin, which `Program.binary` made with the options "-cl-std=CL2.0 -DSTEP=2". Never remake it.
typedef struct { float scale; int2 shifts; } Recipe;
constant int steps[2] = {1, STEP};
constant int *constant last = &steps[1];
global int launches = 10;

kernel __attribute__((reqd_work_group_size(4, 1, 1))) void mix_all(global float *x, Recipe recipe, local int *spare) {
    int i = get_global_id(0);
    spare[get_local_id(0)] = work_group_reduce_add(i);
    x[i] = exp(x[i]) * recipe.scale + recipe.shifts.y + spare[get_local_id(0)] + *last;
    if (!i) printf("%s %d\n", recipe.scale > 0 ? "launch" : "none", atomic_inc(&launches));
}
