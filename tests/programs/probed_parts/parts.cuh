// A probed program with a probed shared library, whose kernel calls a function that is compiled apart.
#pragma once

__device__ unsigned triple(unsigned value);
// Launches 3 blocks twice, and returns what the kernel made of `value`.
unsigned triple_twice(unsigned value);
