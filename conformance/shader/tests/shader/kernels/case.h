// Makes one C source into GPU kernels, and into a host program that computes the same.
//
// A case gives each work-item a function of its inputs. `against_host.rs` compares the results,
// and what the case leaves in `memory`.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;
#define VECTOR(type, count) typedef type type##x##count __attribute__((ext_vector_type(count)))
VECTOR(u8, 4); VECTOR(i8, 4); VECTOR(u16, 2); VECTOR(i16, 2); VECTOR(u16, 4); VECTOR(u32, 2); VECTOR(u32, 3);
VECTOR(u32, 4); VECTOR(u32, 16); VECTOR(u64, 8); VECTOR(f16, 2); VECTOR(f32, 2);

enum { ITEMS = 2048, GROUP = 128, UNIFORM_ITEMS = 128, MEMORY_WORDS = 4 * ITEMS };

typedef struct {
    u64 a, b, c;
    f64 p, q, r;
    f32 x, y, z;
    f16 h, k, m;
} Input;

#define AS(type, ...) ((union { __typeof__(__VA_ARGS__) from; type to; }){__VA_ARGS__}.to)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define INLINE static inline __attribute__((always_inline, unused))

// Which NaN an operation gives is not specified, so all count as one.
INLINE u64 of_f16(f16 value) { return value != value ? 1 : AS(u16, value); }
INLINE u64 of_f32(f32 value) { return value != value ? 1 : AS(u32, value); }
INLINE u64 of_f64(f64 value) { return value != value ? 1 : AS(u64, value); }
INLINE u64 of_f16x2(f16x2 value) { return of_f16(value.x) | of_f16(value.y) << 16; }
INLINE u64 of_f32x2(f32x2 value) { return of_f32(value.x) | of_f32(value.y) << 32; }
INLINE u64 of_u16x2(u16x2 value) { return AS(u32, value); }
INLINE u64 of_i16x2(i16x2 value) { return AS(u32, value); }
INLINE u64 of_integer(u64 value) { return value; }
#define BITS(...)                                                                                   \
    _Generic((__VA_ARGS__), f16: of_f16, __fp16: of_f16, f32: of_f32, f64: of_f64, f16x2: of_f16x2, f32x2: of_f32x2, \
             u16x2: of_u16x2, i16x2: of_i16x2, default: of_integer)(__VA_ARGS__)
INLINE u64 mix(u64 hash, u64 value) { return (hash ^ hash >> 29) * 0x9e3779b97f4a7c15 + value; }

// The inputs by their names. `i`, `j` and `l` are the low words of `a`, `b` and `c`.
#define INPUTS                                                    \
    u64 a = in[item].a, b = in[item].b, c = in[item].c;           \
    f64 p = in[item].p, q = in[item].q, r = in[item].r;           \
    f32 x = in[item].x, y = in[item].y, z = in[item].z;           \
    f16 h = in[item].h, k = in[item].k, m = in[item].m;           \
    u32 i = a, j = b, l = c, local = item % GROUP, lane = item % 64
#define BODY(name, ...)                                                    \
    INLINE u64 body_##name(const Input *in, u64 *memory, u32 item) {       \
        INPUTS;                                                            \
        __auto_type result = ({ __VA_ARGS__; });                           \
        return BITS(result);                                               \
    }

#ifdef __AMDGCN__

#define ON(gpu, host) gpu
#define LOCAL __attribute__((address_space(3)))
#define SHARED static LOCAL __attribute__((loader_uninitialized))
#define KERNEL(name, body, item)                                                                    \
    __attribute__((amdgpu_kernel, visibility("protected"), amdgpu_flat_work_group_size(1, GROUP))) \
    void name(const Input *restrict in, u64 *restrict out, u64 *restrict memory) {                  \
        out[item] = body(in, memory, item);                                                         \
    }
#define EACH(name) KERNEL(each_##name, body_##name, __builtin_amdgcn_workgroup_id_x() * GROUP + __builtin_amdgcn_workitem_id_x())
// A workgroup for each item, so that the compiler uses the scalar unit.
#define UNIFORM(name) KERNEL(uniform_##name, body_##name, __builtin_amdgcn_workgroup_id_x())
#define TOGETHER EACH

INLINE void barrier(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

#else

#define ON(gpu, host) host
#define LOCAL
#define SHARED static
typedef u64 Body(const Input *, u64 *, u32);
void add_case(const char *name, Body *body, u32 items, u32 threads);
void barrier(void);
#define ADD(name, ...) __attribute__((constructor)) static void name(void) { add_case(#name, __VA_ARGS__); }
#define EACH(name) ADD(each_##name, body_##name, ITEMS, 1)
#define UNIFORM(name) ADD(uniform_##name, body_##name, UNIFORM_ITEMS, 1)
#define TOGETHER(name) ADD(each_##name, body_##name, ITEMS, GROUP)

#endif

// The value of a case is that of its last statement.
#define CASE(name, ...) BODY(name, __VA_ARGS__) EACH(name) UNIFORM(name)
#define VECTOR_CASE(name, ...) BODY(name, __VA_ARGS__) EACH(name)
#define SCALAR_CASE(name, ...) BODY(name, __VA_ARGS__) UNIFORM(name)
// The work-items of a workgroup run side by side, and may meet at barriers.
#define GROUP_CASE(name, ...) BODY(name, __VA_ARGS__) TOGETHER(name)
