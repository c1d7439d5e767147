// Resolvers run while the loader relocates this file, and call the program's functions. dispatched()
// gives 42.

int has_wide_units(void);

static int wide(int x) { return x + 1; }
static int narrow(int x) { return x + 1; }

__attribute__((noinline)) static int is_wide(void) { return has_wide_units() > 0; }
static int (*choose(void))(int) { return is_wide() ? wide : narrow; }

int exported(int x) __attribute__((ifunc("choose")));
__attribute__((visibility("hidden"))) int hidden(int x) __attribute__((ifunc("choose")));
#if defined(__x86_64__)
__attribute__((target_clones("avx2", "default"))) int cloned(int x) { return x + 1; }
#else
int cloned(int x) __attribute__((ifunc("choose")));
#endif

// These are resolved before the PLT is ready.
static int (*volatile pointers[])(int) = {hidden, cloned};

__attribute__((noinline)) int dispatched(void) { return pointers[0](pointers[1](exported(hidden(38)))); }
