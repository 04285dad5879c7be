"""What compilers seldom emit, from assembly."""

import numpy as np
import pytest
from spirv.assembler import HEADING, assemble, kernel

import ndrange as nd

X = np.arange(-32, 32, dtype=np.int32)
LANE = np.arange(64) % 32


@pytest.fixture
def run(queue):
    def launch(module, **keywords):
        program = module if isinstance(module, nd.Program) else nd.Program.from_il(module, **keywords)
        data = X.copy()
        program.kernel("k")(data, global_size=64, local_size=64, queue=queue)
        return data.tolist()

    return launch


def in_floats(operation):
    return f"%a = ConvertSToF %float %x; {operation}; %y = ConvertFToS %int %b"


PAIR = "%pair = TypeStruct %int %int"
FLOATS = "%m = Constant %float -5.0; %q = Constant %float 0.25"
SUB_GROUP = "%3"


@pytest.mark.parametrize(
    ("body", "declarations", "expected"),
    [
        ("%y = SMod %int %x %m", "%m = Constant %int -5", X % -5),
        (in_floats("%b = FMod %float %a %m"), FLOATS, X % -5),
        (in_floats("%b = FRem %float %a %m"), FLOATS, np.fmod(X, -5)),
        (in_floats("%b = FMul %float %a %q"), f"{FLOATS}; Decorate %y FPRoundingMode RTP", np.ceil(X / 4)),
        ("%p = IAddCarry %pair %x %3; %y = CompositeExtract %int %p 1", PAIR, (X < 0) & (X >= -3)),
        ("%p = ISubBorrow %pair %x %3; %y = CompositeExtract %int %p 1", PAIR, (X >= 0) & (X < 3)),
        ("%p = SMulExtended %pair %x %3; %y = CompositeExtract %int %p 1", PAIR, X >> 31),
        ("%y = BitFieldSExtract %int %x %1 %3", "", (X << 28) >> 29),
        ("%c = SatConvertSToU %char %x; %y = UConvert %int %c", "", X.clip(0)),
        ("%y = ShiftLeftLogical %int %x %c", "%c = Constant %char 2; Decorate %y NoSignedWrap", X * 4),
        ("%y = PtrDiff %int %out %mine", "", -np.arange(64)),
        ("%v = Bitcast %int2 %mine; %p = Bitcast %ints %v; %y = Load %int %p", "", X),
        ("%v = CompositeConstruct %int2 %2 %x; %i = BitwiseAnd %int %x %1; %y = VectorExtractDynamic %int %v %i", "",
         np.where(X & 1, X, 2)),
        ("%p = AccessChain %part %ids %0; %w = Load %long %p; %y = UConvert %int %w", "%part = TypePointer Input %long",
         np.arange(64)),
        # As DPC++ reads a built-in variable.
        ("%p = Bitcast %longs %local; %q = PtrAccessChain %longs %p %0; %w = Load %long %q; %y = UConvert %int %w",
         "Decorate %local BuiltIn LocalInvocationId; %global = TypePointer CrossWorkgroup %long3;"
         "%local = Variable %global CrossWorkgroup; %longs = TypePointer CrossWorkgroup %long", np.arange(64)),
        # As LLVM 22 writes a null pointer in a struct, `atomic_max` and `to_global`.
        ("%y = CompositeExtract %int %node 1",
         "%link = TypeStruct %ints %int; %null = ConstantNull %long; %node = ConstantComposite %link %null %3",
         np.full(64, 3)),
        ("%o = FunctionCall %int %f %mine %3; %y = Load %int %mine",
         'Decorate %f LinkageAttributes "_Z10atomic_maxPU3AS1Vii" Import; %t = TypeFunction %int %ints %int;'
         "%f = Function %int 0 %t; %a = FunctionParameter %ints; %b = FunctionParameter %int; FunctionEnd", X.clip(3)),
        ("%g = PtrCastToGeneric %any %mine; %p = FunctionCall %ints %f %g; %y = Load %int %p",
         'Decorate %f LinkageAttributes "__to_global" Import; %any = TypePointer Generic %int;'
         "%cast = TypeFunction %ints %any; %f = Function %ints 0 %cast; %a = FunctionParameter %any; FunctionEnd", X),
        ("%v = Variable %own Function %3; %y = Load %int %v", "%own = TypePointer Function %int", np.full(64, 3)),
        ("%y = SubgroupShuffleXorINTEL %int %x %1", "", X ^ 1),
        ("%n = SNegate %int %x; %y = SubgroupShuffleDownINTEL %int %x %n %3", "", np.where(LANE < 29, X + 3, 29 - X)),
        ("%n = SNegate %int %x; %y = SubgroupShuffleUpINTEL %int %n %x %3", "", np.where(LANE >= 3, X - 3, -29 - X)),
        (f"%y = GroupNonUniformRotateKHR %int {SUB_GROUP} %x %1", "", np.roll(X.reshape(2, 32), -1, 1).ravel()),
        (f"%b = SLessThan %bool %x %3; %c = GroupNonUniformLogicalAnd %bool {SUB_GROUP} ExclusiveScan %b;"
         "%y = Select %int %c %1 %0", "", X <= 3),
        (in_floats("%p = Bitcast %floats %mine; Store %p %a; %o = AtomicFAddEXT %float %p %1 %0 %m;"
                   "%b = Load %float %p"), FLOATS, X - 5),
        # The block that defines %y comes after its use.
        ("Branch %a; %b = Label; Branch %c; %a = Label; %z = IAdd %int %x %1; Branch %b; %c = Label; %y = Not %int %z",
         "", ~(X + 1)),
    ],
)  # fmt: skip
def test_instruction(run, body, declarations, expected):
    assert run(kernel(body, declarations)) == expected.astype(int).tolist()


def test_both_byte_orders(run):
    assert run(kernel("%y = IMul %int %x %3", order=">")) == run(kernel("%y = IMul %int %x %3")) == (3 * X).tolist()


@pytest.mark.parametrize(
    ("declarations", "fuses"),
    [("", True), ("ExecutionMode %k ContractionOff", False), ("Decorate %p NoContraction", False)],
)
def test_contraction(declarations, fuses):
    module = kernel(in_floats("%p = FMul %float %a %a; %b = FAdd %float %p %a"), declarations)
    (line,) = [line for line in nd.Program.from_il(module).unit.text.splitlines() if "fmul" in line]
    assert ("contract" in line) == fuses


def test_opencl_1_atomics_are_atomic_across_groups():
    text = nd.Program.from_il(kernel("%y = AtomicIIncrement %int %out %2 %0")).unit.text
    assert "scope=device" in text


SPECIALIZED = kernel(
    "%p = AccessChain %element %table %1; %t = Load %int %p; %s = Select %int %flag %t %size; %y = IAdd %int %x %s",
    """
    Decorate %count SpecId 4; Decorate %flag SpecId 7; Decorate %scale SpecId 9
    %count = SpecConstant %int 1; %flag = SpecConstantTrue %bool; %scale = SpecConstant %float 2.0
    %whole = SpecConstantOp %int ConvertFToS %scale; %product = SpecConstantOp %int IMul %count %whole
    %row = TypeArray %int %2; %both = SpecConstantComposite %row %count %product
    %rows = TypePointer UniformConstant %row; %element = TypePointer UniformConstant %int
    %table = Variable %rows UniformConstant %both
    %sized = TypeArray %int %product; %sizeds = TypePointer Function %sized; %null = ConstantNull %sizeds
    %size = SpecConstantOp %int SizeOf %null; %64 = Constant %int 64
    %group = SpecConstantOp %int IMul %64 %1; ExecutionModeId %k LocalSizeId %group %1 %1
    """,
)


@pytest.mark.parametrize(
    ("constants", "added"),
    [(None, 2), ({4: 5, 9: 3.5}, 15), ({4: np.uint32(5), 7: False}, 40), ({4: b"\x06\0\0\0", 7: b"\x02"}, 12)],
)
def test_specialization_constants(run, constants, added):
    assert run(SPECIALIZED, spec_constants=constants) == (X + added).tolist()


@pytest.mark.parametrize(
    ("constants", "error", "message"),
    [
        ({5: 1}, ValueError, "no specialisation constant with id 5; it has 4, 7, 9"),
        ({4: b"\1"}, ValueError, r"constant 4 \(int32\): expected 4 bytes, not 1"),
        ({4: np.int64(1)}, ValueError, "expected a size of 4 bytes, and a int64 has 8"),
        ({4: 2**32}, ValueError, "does not fit"),
        ({4: 1.5}, TypeError, "expected an integer"),
        ({"4": 1}, TypeError, "takes integers"),
        ([4], TypeError, "maps ids to values"),
    ],
)
def test_wrong_specialization_constants(constants, error, message):
    with pytest.raises(error, match=message):
        nd.Program.from_il(SPECIALIZED, spec_constants=constants)


def test_imports_and_exports_link_with_each_other_and_with_c(run):
    main = kernel(
        "%s = Load %int %shift; %t = FunctionCall %int %twice %x; %y = IAdd %int %t %s",
        """
        Decorate %twice LinkageAttributes "twice" Import; Decorate %shift LinkageAttributes "shift" Import
        %shift = Variable %ints CrossWorkgroup; %unary = TypeFunction %int %int
        %twice = Function %int 0 %unary; %a = FunctionParameter %int; FunctionEnd
        """,
    )
    library = f"""{HEADING}
        Decorate %twice LinkageAttributes "twice" LinkOnceODR; %unary = TypeFunction %int %int
        %twice = Function %int 0 %unary; %a = FunctionParameter %int; %entry = Label
        %b = IAdd %int %a %a; ReturnValue %b; FunctionEnd
    """
    parts = [nd.Program.from_il(module) for module in (main, assemble(library), assemble(library))]
    with pytest.raises(nd.CompileError, match="unresolved symbol `shift`"):
        nd.Program.link(parts)
    parts.append(nd.Program.from_source("global int shift = 7;", options="-cl-std=CL2.0"))
    assert run(nd.Program.link(parts)) == (2 * X + 7).tolist()


def test_names_stay_text(run):
    declarations = 'Name %v "a b\\\'é%"; Name %out "1 }"; %v = Variable %ints CrossWorkgroup %3'
    program = nd.Program.from_il(kernel("%y = Load %int %v", declarations))
    assert run(nd.Program.from_binary(program.binary())) == [3] * 64
