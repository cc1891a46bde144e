// What Microsoft's static C runtime does for a Rust program, as far as the tests need it.

typedef void (*Initialiser)(void);
typedef void (*ThreadCallback)(void *, unsigned long, void *);

#define IN(name) __attribute__((section(name), used))

// The linker sorts these sections by name, so what Rust registers lands between each pair.
IN(".CRT$XCA") static const Initialiser first_initialiser[1];
IN(".CRT$XCZ") static const Initialiser last_initialiser[1];
IN(".CRT$XLA") static const ThreadCallback before_callbacks[1];
IN(".CRT$XLZ") static const ThreadCallback after_callbacks[1];
IN(".tls") static char first_local[8];
IN(".tls$ZZZ") static char last_local[8];

unsigned long _tls_index;
int _fltused;

const struct {
    const void *start, *end, *index, *callbacks;
    unsigned long zero_fill, characteristics;
} _tls_used = {first_local, last_local, &_tls_index, before_callbacks + 1, 0, 0};

// The probe of large stack frames, and the vtable that a panic's type names but never calls.
__asm__(".text\n"
        ".globl __chkstk\n"
        "__chkstk: jmp ___chkstk_ms\n"
        ".data\n"
        ".globl \"??_7type_info@@6B@\"\n"
        "\"??_7type_info@@6B@\": .quad 0\n"
        ".text\n");

int main(int count, char **arguments);
int _crt_atexit(Initialiser handler);
void _initterm(const Initialiser *first, const Initialiser *last);
void exit(int status);

int atexit(Initialiser handler) { return _crt_atexit(handler); }

// Rust asks the system for its arguments.
void mainCRTStartup(void) {
    _initterm(first_initialiser, last_initialiser);
    exit(main(0, 0));
}
