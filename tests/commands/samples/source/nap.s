# Sleeps for 30 seconds, then exits with 1. Given an argument, it exits with 0 at once.
# It needs no library, which keeps the recording small.
# cc -nostdlib -static -s -Wl,-N,--build-id=none nap.s -o nap
    .intel_syntax noprefix
    .globl _start
_start:
    xor edi, edi
    cmp qword ptr [rsp], 1
    jne exit
    push 0
    push 30
    mov rdi, rsp
    xor esi, esi
    mov eax, 35
    syscall
    mov edi, 1
exit:
    mov eax, 60
    syscall
