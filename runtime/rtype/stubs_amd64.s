#include "textflag.h"

// Stub n jumps to the func value in stubTable[n], leaving every argument where
// the caller put it. DX is the closure context; R12 is scratch.
#define STUB1(n) PCALIGN $32; MOVQ ·stubTable+((n)*8)(SB), DX; MOVQ (DX), R12; JMP R12
#define STUB4(n) STUB1(n); STUB1(n+1); STUB1(n+2); STUB1(n+3)
#define STUB16(n) STUB4(n); STUB4(n+4); STUB4(n+8); STUB4(n+12)
#define STUB64(n) STUB16(n); STUB16(n+16); STUB16(n+32); STUB16(n+48)
#define STUB256(n) STUB64(n); STUB64(n+64); STUB64(n+128); STUB64(n+192)
#define STUB1024(n) STUB256(n); STUB256(n+256); STUB256(n+512); STUB256(n+768)

TEXT stubs<>(SB), NOSPLIT|NOFRAME, $0-0
	STUB1024(0)
	STUB1024(1024)

TEXT ·firstStub(SB), NOSPLIT, $0-8
	LEAQ stubs<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
