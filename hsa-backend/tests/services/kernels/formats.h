// Calls of printf whose text must be the same on a GPU and on the host.
printf("plain\n");
printf("%d %i %u %5d|%-5d|%05d %+d % d %.3d\n", -1, 2, 4000000000u, 42, 42, -42, 7, 7, 5);
printf("%hhd %hhu %hd %hu %ld %lu\n", 200, 300, 40000, 70000, -5000000000l, 18446744073709551615ul);
printf("%x %X %#x %#o %08lx\n", 0xbeef, 0xbeef, 255, 8, 0x123456789al);
printf("%f %.2f %10.3f|%-10.1f|%+.0f %#.0f %F\n", 1.5, 2.675, -3.14159, 0.25, 2.5, 3.0, 1e15);
printf("%e %.2E %g %g %G %#g\n", 12345.678, 1e-300, 100000.0, 1000000.0, 1e-10, 1.0);
printf("%a %A %.1a\n", 1.0, 0.1, -255.0);
printf("%f %f %g %5f\n", 0.1f, __builtin_inf(), -0.0, __builtin_nan(""));
printf("%c%c|%3c|%-3c|\n", 'o', 'k', 'r', 'l');
// No length here is a multiple of 4, since clang 22 miscompiles that for OpenCL.
printf("%s|%8s|%-8s|%.3s|%s|%d\n", "words", "right", "lefty", "truncated", "a string of well over fifty-six bytes, which takes several calls.", 9);
printf("100%% a:b\ttab \xe9 caf\xc3\xa9\n");
#ifndef __OPENCL_C_VERSION__
printf("%*d|%-*d|%.*f|%s|%lld %zu %p\n", 4, 1, 4, 2, 1, 0.25, "", -1ll, sizeof(long), (void *)0x1000);
#endif
