// Processor exceptions, and the registers that a handler sees, changes and leaves alone.
#include "harness.h"
#include <setjmp.h>
#include <xmmintrin.h>

static sigjmp_buf recovery;
static gregset_t at_trap;

// Every instruction that traps here has its way out in r8.
static void skip(int signal, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    note_signal(signal, info, context);
    memcpy(at_trap, registers, sizeof at_trap);
    registers[REG_RIP] = registers[REG_R8];
    registers[REG_RAX] = 42;
}

// Runs one instruction with `operand` in rbx, and gives its address.
#define TRAP(instruction, operand)                                                                 \
    ({                                                                                             \
        long address_;                                                                             \
        long result_ = 7;                                                                          \
        __asm__ volatile("lea 1f(%%rip), %0; lea 2f(%%rip), %%r8; xor %%edx, %%edx; stc;"          \
                         "1: " instruction "; 2:"                                                  \
                         : "=&r"(address_), "+a"(result_)                                          \
                         : "b"(operand)                                                            \
                         : "r8", "rdx", "memory", "cc");                                           \
        EQ(result_, 42);                                                                           \
        address_;                                                                                  \
    })

static void escape(int signal, siginfo_t *info, void *context) {
    note_signal(signal, info, context);
    siglongjmp(recovery, 1);
}

CASE(a_null_load_shows_exact_registers) {
    handle(SIGSEGV, skip, 0);
    long address = TRAP("mov 24(%%rbx), %%rax", 0L);
    EQ(last_signal.si_code, SEGV_MAPERR);
    EQ(last_signal.si_addr, 24);
    EQ(at_trap[REG_RIP], address);
    EQ(at_trap[REG_RAX], 7);
    EQ(at_trap[REG_RBX], 0);
    EQ(at_trap[REG_EFL] & 0x41, 0x41);
    EQ(at_trap[REG_TRAPNO], 14);
}

CASE(a_store_to_read_only_memory) {
    char *page = map_anonymous(PAGE, MAP_PRIVATE);
    OK(mprotect(page, PAGE, PROT_READ));
    handle(SIGSEGV, skip, 0);
    TRAP("movb $1, 5(%%rbx)", page);
    EQ(last_signal.si_code, SEGV_ACCERR);
    EQ(last_signal.si_addr, page + 5);
    EQ(at_trap[REG_ERR] & 2, 2);
    EQ(page[5], 0);
}

CASE(division_by_zero) {
    handle(SIGFPE, skip, 0);
    long address = TRAP("div %%rbx", 0L);
    EQ(last_signal.si_code, FPE_INTDIV);
    EQ(last_signal.si_addr, address);
    EQ(at_trap[REG_RIP], address);
}

CASE(an_illegal_instruction) {
    handle(SIGILL, skip, 0);
    long address = TRAP("ud2", 0L);
    EQ(last_signal.si_code, ILL_ILLOPN);
    EQ(last_signal.si_addr, address);
    EQ(at_trap[REG_RIP], address);
}

CASE(a_breakpoint_reports_the_next_instruction) {
    handle(SIGTRAP, skip, 0);
    long address = TRAP("int3", 0L);
    EQ(at_trap[REG_RIP], address + 1);
}

CASE(a_privileged_instruction) {
    handle(SIGSEGV, skip, 0);
    long address = TRAP("hlt", 0L);
    EQ(last_signal.si_code, SI_KERNEL);
    EQ(at_trap[REG_RIP], address);
}

CASE(a_load_past_the_end_of_a_file) {
    char *mapped = mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, file_with("a", "text"), 0);
    handle(SIGBUS, skip, 0);
    TRAP("mov (%%rbx), %%rax", mapped + PAGE);
    EQ(last_signal.si_code, BUS_ADRERR);
    EQ(last_signal.si_addr, mapped + PAGE);
}

CASE(a_call_into_data) {
    char *page = map_anonymous(PAGE, MAP_PRIVATE);
    page[0] = '\xc3';
    handle(SIGSEGV, escape, 0);
    if (!sigsetjmp(recovery, 1)) {
        ((void (*)(void))page)();
    }
    EQ(last_signal.si_code, SEGV_ACCERR);
    EQ(last_signal.si_addr, page);
}

static void open_page(int signal, siginfo_t *info, void *context) {
    char *address = info->si_addr;
    OK(mprotect(address - (uintptr_t)address % PAGE, PAGE, PROT_READ | PROT_WRITE));
    signals_seen++;
}

CASE(a_string_instruction_resumes_after_faults) {
    char *pages = map_anonymous(4 * PAGE, MAP_PRIVATE);
    char *cursor = pages;
    long left = 4 * PAGE - 1;
    OK(mprotect(pages + PAGE, 3 * PAGE, PROT_NONE));
    handle(SIGSEGV, open_page, 0);
    __asm__ volatile("rep stosb" : "+D"(cursor), "+c"(left) : "a"('x') : "memory");
    EQ(signals_seen, 3);
    EQ(cursor, pages + 4 * PAGE - 1);
    EQ(strspn(pages, "x"), 4 * PAGE - 1);
}

CASE(a_trap_kills_unless_it_is_handled) {
    FORKED(plain) {
        TRAP("mov (%%rbx), %%rax", 0L);
    }
    DIES(plain, SIGSEGV);
    FORKED(ignoring) {
        signal(SIGILL, SIG_IGN);
        TRAP("ud2", 0L);
    }
    DIES(ignoring, SIGILL);
    FORKED(blocking) {
        handle(SIGFPE, skip, 0);
        mask_signal(SIG_BLOCK, SIGFPE);
        TRAP("div %%rbx", 0L);
    }
    DIES(blocking, SIGFPE);
}

static void overflow_the_stack(void) { __asm__ volatile("1: call 1b" ::: "memory"); }

CASE(stack_overflow) {
    struct rlimit limit = {1 << 20, 1 << 20};
    OK(setrlimit(RLIMIT_STACK, &limit));
    handle(SIGSEGV, escape, SA_ONSTACK);
    FORKED(child) {
        overflow_the_stack();
    }
    DIES(child, SIGSEGV);
    OK(sigaltstack(&(stack_t){map_anonymous(16 * PAGE, MAP_PRIVATE), 0, 16 * PAGE}, NULL));
    if (!sigsetjmp(recovery, 1)) {
        overflow_the_stack();
    }
    EQ(last_signal.si_signo, SIGSEGV);
}

static void clobber_vectors(int signal, siginfo_t *info, void *context) {
    EQ(_MM_GET_ROUNDING_MODE(), _MM_ROUND_NEAREST);
    __asm__ volatile("vzeroall" ::
                         : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                           "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
    signals_seen++;
}

CASE(vectors_and_the_red_zone_survive_signals) {
    const char before[32] = "thirty-one bytes in a register.";
    char in_register[32];
    char on_stack[32];
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    tick(clobber_vectors, 0);
    __asm__ volatile("vmovdqu %2, %%ymm9; vmovdqu %%ymm9, -128(%%rsp);"
                     "1: cmpl $2, %3; jl 1b;"
                     "vmovdqu %%ymm9, %0; vmovdqu -128(%%rsp), %%ymm9; vmovdqu %%ymm9, %1"
                     : "=m"(in_register), "=m"(on_stack)
                     : "m"(before), "m"(signals_seen)
                     : "xmm9", "cc");
    SAME(in_register, before);
    SAME(on_stack, before);
    EQ(_MM_GET_ROUNDING_MODE(), _MM_ROUND_UP);
}

static void increment_vector(int signal, siginfo_t *info, void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    machine->fpregs->_xmm[3].element[0]++;
    machine->gregs[REG_RIP] += 2;
}

CASE(a_handler_changes_a_vector_register) {
    int value = 41;
    handle(SIGILL, increment_vector, 0);
    __asm__ volatile("movd %0, %%xmm3; ud2; movd %%xmm3, %0" : "+r"(value) : : "xmm3");
    EQ(value, 42);
}
