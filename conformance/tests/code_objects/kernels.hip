// Two source files' worth of kernels, with the few declarations that HIP's headers would bring.

struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
#define KERNEL __attribute__((global)) void

#if defined(CLUSTER)
__attribute__((cluster_dims(2, 4, 1))) KERNEL clustered(int *out) { *out = 1; }
#elif defined(SECOND)
namespace ns {
template <class T> KERNEL second(T *out, int) { *out = 2; }
template KERNEL second<float>(float *, int);
}
#else
KERNEL first(int *out) { *out = 1; }
#endif
