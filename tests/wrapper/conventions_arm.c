// Functions of 64-bit Arm whose arguments, results or kept registers a hook must leave alone.

#include <arm_sve.h>

// Not from its header, so that linting needs no C library for Arm.
int printf(const char* format, ...);

#define OUTLINED __attribute__((noinline))

struct Large {
  long values[5];
};

static volatile long seed = 1;

// The result's address is in x8.
OUTLINED struct Large large(long a, long b, long c, long d, long e, long f, long g, long h) {
  return (struct Large){{a + b, c + d, e + f, g, h}};
}

OUTLINED double weighted(double a, double b, double c, double d, double e, double f, double g, double h) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
}

OUTLINED svint64_t scalable(svbool_t active, svint64_t a, svint64_t b) { return svadd_s64_z(active, a, b); }

// Each case is a way out, and the table of their distances has one byte for each.
#define CASE(n) \
  case n:       \
    return first(n * n + x);
#define FOUR(n) CASE(n##0) CASE(n##1) CASE(n##2) CASE(n##3)
OUTLINED long first(long x) { return x + seed; }
OUTLINED long choose(long which, long x) {
  switch (which) { FOUR(1) FOUR(2) FOUR(3) FOUR(4) default : return 0; }
}

int main(void) {
  const long s = seed;
  const struct Large result = large(s, s + 1, s + 2, s + 3, s + 4, s + 5, s + 6, s + 7);
  const double x = (double)s;
  const svint64_t sums = scalable(svptrue_b64(), svindex_s64(0, s), svdup_s64(s));
  const long lanes = (long)svcntd();
  long chosen = 0;
  for (long which = 0; which < 50; which += s) chosen += choose(which, 0);
  printf("%ld %ld %g %d %ld\n", result.values[2], result.values[4], weighted(x, x, x, x, x, x, x, x + 1),
         svaddv_s64(svptrue_b64(), sums) == lanes * (lanes + 1) / 2, chosen);
  return 0;
}
