#ifdef __cplusplus
extern "C"
#endif
int ncclGetVersion(int *version);
