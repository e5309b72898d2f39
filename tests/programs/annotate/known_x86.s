# Code to disassemble. It is never run.
    .intel_syntax noprefix
    .text

    .type sum_down, @function
sum_down:
    xor eax, eax
1:  add rax, rdi
    dec edi
    jne 1b
    mov ecx, eax
    mov eax, 3
    imul rax, rcx
    ret
    .size sum_down, . - sum_down

    .type recent_instructions, @function
recent_instructions:
    kmovd eax, k1
    vpcmpeqb k1, ymm16, [rdi + rcx * 2 + 0x1234]
    vpternlogd ymm17, ymm18, [rip + 16], 0xde
    vpaddd zmm0, zmm1, zmm2
    rdpkru
    rdsspq rax
    .byte 0x06
    ret
    .size recent_instructions, . - recent_instructions

    .section .note.GNU-stack, "", @progbits
