#include <Python.h>

#define JOINED(left, right) left##right
#define INIT(name) JOINED(PyInit_, name)

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "module", nullptr, -1};
PyMODINIT_FUNC INIT(MODULE)() { return PyModule_Create(&definition); }
