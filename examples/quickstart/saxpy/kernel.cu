#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <cuda_runtime.h>

__global__ void saxpy_kernel(size_t count, float a, const float *x, float *y) {
  size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index < count) y[index] = a * x[index] + y[index];
}

static cudaError_t run(float a, const void *x, void *y, size_t bytes) {
  const size_t count = bytes / sizeof(float), threads = 256;
  float *device = nullptr;
  cudaError_t status = cudaMalloc(&device, 2 * bytes);
  if (!status) status = cudaMemcpy(device, x, bytes, cudaMemcpyHostToDevice);
  if (!status) status = cudaMemcpy(device + count, y, bytes, cudaMemcpyHostToDevice);
  if (!status) {
    saxpy_kernel<<<count / threads + 1, threads>>>(count, a, device, device + count);
    status = cudaGetLastError();
  }
  if (!status) status = cudaMemcpy(y, device + count, bytes, cudaMemcpyDeviceToHost);
  cudaFree(device);
  return status;
}

static PyObject *saxpy(PyObject *, PyObject *arguments) {
  float a;
  Py_buffer x, y;
  if (!PyArg_ParseTuple(arguments, "fy*w*", &a, &x, &y)) return nullptr;
  if (x.len != y.len) {
    PyErr_SetString(PyExc_ValueError, "x and y differ in length");
  } else if (cudaError_t status = run(a, x.buf, y.buf, x.len)) {
    PyErr_SetString(PyExc_RuntimeError, cudaGetErrorString(status));
  }
  PyBuffer_Release(&x);
  PyBuffer_Release(&y);
  if (PyErr_Occurred()) return nullptr;
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"saxpy", saxpy, METH_VARARGS, "y = a * x + y, in place."}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_kernel", nullptr, -1, methods};

PyMODINIT_FUNC PyInit__kernel() { return PyModule_Create(&module); }
