// An ordinary OpenCL program. It multiplies matrices through local memory, and checks the result.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                                   \
    if ((call) != CL_SUCCESS) {                                       \
        fprintf(stderr, "line %d: %s failed\n", __LINE__, #call);     \
        exit(1);                                                      \
    }

enum { N = 48, TILE = 16 };

static const char *source =
    "kernel void multiply(global const float *a, global const float *b, global float *c) {"
    "    local float left[16][16], right[16][16];"
    "    size_t n = get_global_size(0), x = get_local_id(0), y = get_local_id(1);"
    "    size_t column = get_global_id(0), row = get_global_id(1);"
    "    for (size_t tile = 0; tile < n; tile += 16) {"
    "        left[y][x] = a[row * n + tile + x];"
    "        right[y][x] = b[(tile + y) * n + column];"
    "        barrier(CLK_LOCAL_MEM_FENCE);"
    "        for (int k = 0; k < 16; k++) c[row * n + column] += left[y][k] * right[k][x];"
    "        barrier(CLK_LOCAL_MEM_FENCE);"
    "    }"
    "}";

int main(void) {
    static float matrices[3][N][N];
    for (int i = 0; i < 2 * N * N; i++) matrices[i / N / N][i / N % N][i % N] = i * 7 % 23 - 11;

    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "multiply", NULL);

    cl_mem buffers[3];
    for (int i = 0; i < 3; i++) {
        buffers[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof *matrices, NULL, NULL);
        CHECK(clEnqueueWriteBuffer(queue, buffers[i], CL_FALSE, 0, sizeof *matrices, matrices[i], 0, NULL, NULL));
        CHECK(clSetKernelArg(kernel, i, sizeof *buffers, &buffers[i]));
    }
    const float start = 0.5f;
    const size_t grid[] = {N, N}, workgroup[] = {TILE, TILE};
    CHECK(clEnqueueFillBuffer(queue, buffers[2], &start, sizeof start, 0, sizeof *matrices, 0, NULL, NULL));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, grid, workgroup, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, sizeof *matrices, matrices[2], 0, NULL, NULL));

    for (int i = 0; i < N * N; i++) {
        float expected = start, found = matrices[2][i / N][i % N];
        for (int k = 0; k < N; k++) expected += matrices[0][i / N][k] * matrices[1][k][i % N];
        if (found != expected) {
            fprintf(stderr, "element %d is %g, not %g\n", i, found, expected);
            return 1;
        }
    }
}
