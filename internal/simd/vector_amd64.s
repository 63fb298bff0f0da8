#include "textflag.h"

// Both kernels answer for 32 values a turn, with these registers:
//
//	SI  the next value          Y0-Y7  masks of four values each
//	DI  the next output bits    Y12    the interleave table
//	CX  turns left              Y13    the first bound, in every lane
//	DX  the bits to flip        Y14    the second bound, in every lane

// interleave is a VPSHUFB table that takes pairs of bytes in turn from the two halves of a lane.
DATA interleave<>+0(SB)/8, $0x0b0a030209080100
DATA interleave<>+8(SB)/8, $0x0f0e07060d0c0504
GLOBL interleave<>(SB), RODATA|NOPTR, $16

// STORE_BITS narrows the masks to a byte a value, and stores a bit of each. Packing works within
// 128-bit lanes, which leaves values 0 and 1 of every mask in the low lane and 2 and 3 in the high one;
// VPERMQ and VPSHUFB put them back in order.
#define STORE_BITS \
	VPACKSSDW Y1, Y0, Y0;    \
	VPACKSSDW Y3, Y2, Y2;    \
	VPACKSSDW Y5, Y4, Y4;    \
	VPACKSSDW Y7, Y6, Y6;    \
	VPACKSSDW Y2, Y0, Y0;    \
	VPACKSSDW Y6, Y4, Y4;    \
	VPACKSSWB Y4, Y0, Y0;    \
	VPERMQ    $0xd8, Y0, Y0; \
	VPSHUFB   Y12, Y0, Y0;   \
	VPMOVMSKB Y0, AX;        \
	XORL      DX, AX;        \
	MOVL      AX, (DI)

// INTS_OUTSIDE marks the values v for which high-v, unsigned, is above high-low.
// AVX2 compares only signed numbers, so both sides come with their top bit flipped.
#define INTS_OUTSIDE(offset, mask) \
	VPSUBQ   offset(SI), Y13, mask; \
	VPCMPGTQ Y14, mask, mask

// FLOATS_INSIDE marks the values v for which low <= v and high >= v. Both are false for a NaN.
#define FLOATS_INSIDE(offset, mask) \
	VMOVUPD offset(SI), Y8;       \
	VCMPPD  $0x12, Y8, Y13, mask; \
	VCMPPD  $0x1d, Y8, Y14, Y8;   \
	VANDPD  Y8, mask, mask

// func intsWithinVector(values []int64, low, high int64, invert uint64, out []uint64)
TEXT ·intsWithinVector(SB), NOSPLIT, $0-72
	MOVQ           values_base+0(FP), SI
	MOVQ           out_base+48(FP), DI
	MOVQ           out_len+56(FP), CX
	SHLQ           $1, CX
	MOVQ           invert+40(FP), DX
	NOTQ           DX                    // the masks mark the values outside
	MOVQ           high+32(FP), AX
	BTCQ           $63, AX
	VMOVQ          AX, X13
	VPBROADCASTQ   X13, Y13
	SUBQ           low+24(FP), AX
	VMOVQ          AX, X14
	VPBROADCASTQ   X14, Y14
	VBROADCASTI128 interleave<>(SB), Y12

turn:
	INTS_OUTSIDE(0, Y0)
	INTS_OUTSIDE(32, Y1)
	INTS_OUTSIDE(64, Y2)
	INTS_OUTSIDE(96, Y3)
	INTS_OUTSIDE(128, Y4)
	INTS_OUTSIDE(160, Y5)
	INTS_OUTSIDE(192, Y6)
	INTS_OUTSIDE(224, Y7)
	STORE_BITS
	ADDQ $256, SI
	ADDQ $4, DI
	DECQ CX
	JNZ  turn
	VZEROUPPER
	RET

// func floatsWithinVector(values []float64, low, high float64, invert uint64, out []uint64)
TEXT ·floatsWithinVector(SB), NOSPLIT, $0-72
	MOVQ           values_base+0(FP), SI
	MOVQ           out_base+48(FP), DI
	MOVQ           out_len+56(FP), CX
	SHLQ           $1, CX
	MOVQ           invert+40(FP), DX
	VBROADCASTSD   low+24(FP), Y13
	VBROADCASTSD   high+32(FP), Y14
	VBROADCASTI128 interleave<>(SB), Y12

turn:
	FLOATS_INSIDE(0, Y0)
	FLOATS_INSIDE(32, Y1)
	FLOATS_INSIDE(64, Y2)
	FLOATS_INSIDE(96, Y3)
	FLOATS_INSIDE(128, Y4)
	FLOATS_INSIDE(160, Y5)
	FLOATS_INSIDE(192, Y6)
	FLOATS_INSIDE(224, Y7)
	STORE_BITS
	ADDQ $256, SI
	ADDQ $4, DI
	DECQ CX
	JNZ  turn
	VZEROUPPER
	RET

// func prefetch(p unsafe.Pointer, bytes uintptr)
TEXT ·prefetch(SB), NOSPLIT, $0-16
	MOVQ p+0(FP), AX
	MOVQ bytes+8(FP), BX
	ADDQ AX, BX
	ANDQ $-64, AX

line:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX), which the assembler lacks
	ADDQ $64, AX
	CMPQ AX, BX
	JB   line
	RET
