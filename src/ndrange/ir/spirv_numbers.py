"""The numbers that the SPIR-V specification gives to names. It lies here so that a reader and a writer can share it.

In each table a number is that of the name after it, and the names that follow count on from there.
"""

from __future__ import annotations

MAGIC = 0x07230203


class Names(dict[int, str]):
    """By number. One that is not known reads as its digits."""

    def __init__(self, table: str) -> None:
        number = 0
        for word in table.split():
            if word.isdecimal():
                number = int(word)
            else:
                self[number], number = word, number + 1
        self.numbers = {name: number for number, name in self.items()}

    def __missing__(self, number: int) -> str:
        return str(number)


# Without `Op`. Most instructions of the capabilities that we refuse are left out.
OPCODES = Names("""
    0 Nop Undef SourceContinued Source SourceExtension Name MemberName String Line 10 Extension ExtInstImport ExtInst
    14 MemoryModel EntryPoint ExecutionMode Capability 19 TypeVoid TypeBool TypeInt TypeFloat TypeVector TypeMatrix
    TypeImage TypeSampler TypeSampledImage TypeArray TypeRuntimeArray TypeStruct TypeOpaque TypePointer TypeFunction
    TypeEvent TypeDeviceEvent TypeReserveId TypeQueue TypePipe TypeForwardPointer 41 ConstantTrue ConstantFalse Constant
    ConstantComposite ConstantSampler ConstantNull 48 SpecConstantTrue SpecConstantFalse SpecConstant
    SpecConstantComposite SpecConstantOp 54 Function FunctionParameter FunctionEnd FunctionCall 59 Variable 61 Load
    Store CopyMemory CopyMemorySized AccessChain InBoundsAccessChain PtrAccessChain ArrayLength GenericPtrMemSemantics
    InBoundsPtrAccessChain Decorate MemberDecorate DecorationGroup GroupDecorate GroupMemberDecorate
    77 VectorExtractDynamic VectorInsertDynamic VectorShuffle CompositeConstruct CompositeExtract CompositeInsert
    CopyObject Transpose 86 SampledImage 100 Image 109 ConvertFToU ConvertFToS ConvertSToF ConvertUToF UConvert SConvert
    FConvert QuantizeToF16 ConvertPtrToU SatConvertSToU SatConvertUToS ConvertUToPtr PtrCastToGeneric GenericCastToPtr
    GenericCastToPtrExplicit Bitcast 126 SNegate FNegate IAdd FAdd ISub FSub IMul FMul UDiv SDiv FDiv UMod SRem SMod
    FRem FMod VectorTimesScalar 147 OuterProduct Dot IAddCarry ISubBorrow UMulExtended SMulExtended 154 Any All IsNan
    IsInf IsFinite IsNormal SignBitSet LessOrGreater Ordered Unordered LogicalEqual LogicalNotEqual LogicalOr LogicalAnd
    LogicalNot Select IEqual INotEqual UGreaterThan SGreaterThan UGreaterThanEqual SGreaterThanEqual ULessThan SLessThan
    ULessThanEqual SLessThanEqual FOrdEqual FUnordEqual FOrdNotEqual FUnordNotEqual FOrdLessThan FUnordLessThan
    FOrdGreaterThan FUnordGreaterThan FOrdLessThanEqual FUnordLessThanEqual FOrdGreaterThanEqual FUnordGreaterThanEqual
    194 ShiftRightLogical ShiftRightArithmetic ShiftLeftLogical BitwiseOr BitwiseXor BitwiseAnd Not BitFieldInsert
    BitFieldSExtract BitFieldUExtract BitReverse BitCount 224 ControlBarrier MemoryBarrier 227 AtomicLoad AtomicStore
    AtomicExchange AtomicCompareExchange AtomicCompareExchangeWeak AtomicIIncrement AtomicIDecrement AtomicIAdd
    AtomicISub AtomicSMin AtomicUMin AtomicSMax AtomicUMax AtomicAnd AtomicOr AtomicXor 245 Phi LoopMerge SelectionMerge
    Label Branch BranchConditional Switch Kill Return ReturnValue Unreachable LifetimeStart LifetimeStop
    259 GroupAsyncCopy GroupWaitEvents GroupAll GroupAny GroupBroadcast GroupIAdd GroupFAdd GroupFMin GroupUMin
    GroupSMin GroupFMax GroupUMax GroupSMax 317 NoLine AtomicFlagTestAndSet AtomicFlagClear 321 SizeOf
    327 TypeNamedBarrier 330 ModuleProcessed ExecutionModeId DecorateId GroupNonUniformElect GroupNonUniformAll
    GroupNonUniformAny GroupNonUniformAllEqual GroupNonUniformBroadcast GroupNonUniformBroadcastFirst
    GroupNonUniformBallot GroupNonUniformInverseBallot GroupNonUniformBallotBitExtract GroupNonUniformBallotBitCount
    GroupNonUniformBallotFindLSB GroupNonUniformBallotFindMSB GroupNonUniformShuffle GroupNonUniformShuffleXor
    GroupNonUniformShuffleUp GroupNonUniformShuffleDown GroupNonUniformIAdd GroupNonUniformFAdd GroupNonUniformIMul
    GroupNonUniformFMul GroupNonUniformSMin GroupNonUniformUMin GroupNonUniformFMin GroupNonUniformSMax
    GroupNonUniformUMax GroupNonUniformFMax GroupNonUniformBitwiseAnd GroupNonUniformBitwiseOr GroupNonUniformBitwiseXor
    GroupNonUniformLogicalAnd GroupNonUniformLogicalOr GroupNonUniformLogicalXor GroupNonUniformQuadBroadcast
    GroupNonUniformQuadSwap 400 CopyLogical PtrEqual PtrNotEqual PtrDiff 4431 GroupNonUniformRotateKHR
    5571 SubgroupShuffleINTEL SubgroupShuffleDownINTEL SubgroupShuffleUpINTEL SubgroupShuffleXorINTEL
    SubgroupBlockReadINTEL SubgroupBlockWriteINTEL 5614 AtomicFMinEXT AtomicFMaxEXT 5630 AssumeTrueKHR ExpectKHR
    DecorateString MemberDecorateString 5887 LoopControlINTEL 5911 AliasDomainDeclINTEL AliasScopeDeclINTEL
    AliasScopeListDeclINTEL 5934 PtrCastToCrossWorkgroupINTEL 5938 CrossWorkgroupCastToPtrINTEL
    6035 AtomicFAddEXT 6401 GroupIMulKHR GroupFMulKHR GroupBitwiseAndKHR GroupBitwiseOrKHR
    GroupBitwiseXorKHR GroupLogicalAndKHR GroupLogicalOrKHR GroupLogicalXorKHR
""")

CAPABILITIES = Names("""
    0 Matrix Shader Geometry Tessellation Addresses Linkage Kernel Vector16 Float16Buffer Float16 Float64 Int64
    Int64Atomics ImageBasic ImageReadWrite ImageMipmap 17 Pipes Groups DeviceEnqueue LiteralSampler AtomicStorage Int16
    38 GenericPointer Int8 43 Sampled1D Image1D SampledCubeArray SampledBuffer ImageBuffer 58 SubgroupDispatch
    NamedBarrier PipeStorage GroupNonUniform GroupNonUniformVote GroupNonUniformArithmetic GroupNonUniformBallot
    GroupNonUniformShuffle GroupNonUniformShuffleRelative GroupNonUniformClustered GroupNonUniformQuad
    71 UniformDecoration 4423 SubgroupBallotKHR 4431 SubgroupVoteKHR 4464 DenormPreserve DenormFlushToZero
    SignedZeroInfNanPreserve RoundingModeRTE RoundingModeRTZ 5055 ShaderClockKHR 5345 VulkanMemoryModel
    5568 SubgroupShuffleINTEL SubgroupBufferBlockIOINTEL SubgroupImageBlockIOINTEL 5579 SubgroupImageMediaBlockIOINTEL
    5582 RoundToInfinityINTEL FloatingPointModeINTEL IntegerFunctions2INTEL 5603 FunctionPointersINTEL
    IndirectReferencesINTEL 5606 AsmINTEL 5612 AtomicFloat32MinMaxEXT AtomicFloat64MinMaxEXT 5616 AtomicFloat16MinMaxEXT
    VectorComputeINTEL 5619 VectorAnyINTEL 5629 ExpectAssumeKHR 5817 VariableLengthArrayINTEL
    5821 FunctionFloatControlINTEL 5824 FPGAMemoryAttributesINTEL 5837 FPFastMathModeINTEL
    5844 ArbitraryPrecisionIntegersINTEL ArbitraryPrecisionFloatingPointINTEL 5886 UnstructuredLoopControlsINTEL
    5888 FPGALoopControlsINTEL 5892 KernelAttributesINTEL 5897 FPGAKernelAttributesINTEL FPGAMemoryAccessesINTEL
    5904 FPGAClusterAttributesINTEL 5906 LoopFuseINTEL 5908 FPGADSPControlINTEL 5910 MemoryAccessAliasingINTEL
    5916 FPGAInvocationPipeliningAttributesINTEL 5920 FPGABufferLocationINTEL 5922 ArbitraryPrecisionFixedPointINTEL
    5935 USMStorageClassesINTEL 5939 RuntimeAlignedAttributeINTEL 5943 IOPipesINTEL 5945 BlockingPipesINTEL
    5948 FPGARegINTEL 6016 DotProductInputAll DotProductInput4x8Bit DotProductInput4x8BitPacked DotProduct
    6025 BitInstructions GroupNonUniformRotateKHR 6033 AtomicFloat32AddEXT AtomicFloat64AddEXT
    6089 LongConstantCompositeINTEL 6094 OptNoneINTEL AtomicFloat16AddEXT 6114 DebugInfoModuleINTEL
    6141 SplitBarrierINTEL 6400 GroupUniformArithmeticKHR
""")

DECORATIONS = Names("""
    1 SpecId 10 CPacked BuiltIn 21 Volatile Constant 28 SaturatedConversion 38 FuncParamAttr FPRoundingMode
    FPFastMathMode LinkageAttributes NoContraction 44 Alignment 46 AlignmentId 4469 NoSignedWrap NoUnsignedWrap
""")

BUILT_INS = Names("""
    24 NumWorkgroups WorkgroupSize WorkgroupId LocalInvocationId GlobalInvocationId LocalInvocationIndex WorkDim
    GlobalSize EnqueuedWorkgroupSize GlobalOffset GlobalLinearId 36 SubgroupSize SubgroupMaxSize NumSubgroups
    NumEnqueuedSubgroups SubgroupId SubgroupLocalInvocationId 4416 SubgroupEqMask SubgroupGeMask SubgroupGtMask
    SubgroupLeMask SubgroupLtMask
""")

EXECUTION_MODES = Names("""
    17 LocalSize LocalSizeHint 30 VecTypeHint ContractionOff 33 Initializer Finalizer SubgroupSize SubgroupsPerWorkgroup
    SubgroupsPerWorkgroupId LocalSizeId LocalSizeHintId 4459 DenormPreserve DenormFlushToZero SignedZeroInfNanPreserve
    RoundingModeRTE RoundingModeRTZ 5893 MaxWorkgroupSizeINTEL MaxWorkDimINTEL NoGlobalOffsetINTEL NumSIMDWorkitemsINTEL
""")

STORAGE_CLASSES = Names("""
    0 UniformConstant Input Uniform Output Workgroup CrossWorkgroup Private Function Generic PushConstant AtomicCounter
    Image StorageBuffer 5605 CodeSectionINTEL 5936 DeviceOnlyINTEL HostOnlyINTEL
""")

PARAMETER_ATTRIBUTES = Names("Zext Sext ByVal Sret NoAlias NoCapture NoWrite NoReadWrite")
LINKAGE_TYPES = Names("Export Import LinkOnceODR")
ROUNDING_MODES = Names("RTE RTZ RTP RTN")
SCOPES = Names("CrossDevice Device Workgroup Subgroup Invocation")
GROUP_OPERATIONS = Names("Reduce InclusiveScan ExclusiveScan ClusteredReduce")
ADDRESSING_MODELS = Names("Logical Physical32 Physical64")
MEMORY_MODELS = Names("Simple GLSL450 OpenCL VulkanKHR")

# The extended instruction set.
OPENCL_STD = Names("""
    0 acos acosh acospi asin asinh asinpi atan atan2 atanh atanpi atan2pi cbrt ceil copysign cos cosh cospi erfc erf exp
    exp2 exp10 expm1 fabs fdim floor fma fmax fmin fmod fract frexp hypot ilogb ldexp lgamma lgamma_r log log2 log10
    log1p logb mad maxmag minmag modf nan nextafter pow pown powr remainder remquo rint rootn round rsqrt sin sincos
    sinh sinpi sqrt tan tanh tanpi tgamma trunc half_cos half_divide half_exp half_exp2 half_exp10 half_log half_log2
    half_log10 half_powr half_recip half_rsqrt half_sin half_sqrt half_tan native_cos native_divide native_exp
    native_exp2 native_exp10 native_log native_log2 native_log10 native_powr native_recip native_rsqrt native_sin
    native_sqrt native_tan fclamp degrees fmax_common fmin_common mix radians step smoothstep sign cross distance length
    normalize fast_distance fast_length fast_normalize 141 s_abs s_abs_diff s_add_sat u_add_sat s_hadd u_hadd s_rhadd
    u_rhadd s_clamp u_clamp clz ctz s_mad_hi u_mad_sat s_mad_sat s_max u_max s_min u_min s_mul_hi rotate s_sub_sat
    u_sub_sat u_upsample s_upsample popcount s_mad24 u_mad24 s_mul24 u_mul24 vloadn vstoren vload_half vload_halfn
    vstore_half vstore_half_r vstore_halfn vstore_halfn_r vloada_halfn vstorea_halfn vstorea_halfn_r shuffle shuffle2
    printf prefetch bitselect select 201 u_abs u_abs_diff u_mul_hi u_mad_hi
""")
