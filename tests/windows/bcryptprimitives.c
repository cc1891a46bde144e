// Rust's standard library takes its random numbers from this library, which Wine 8 lacks.

unsigned char SystemFunction036(void *buffer, unsigned long bytes);

__declspec(dllexport) int ProcessPrng(void *buffer, unsigned long long bytes) {
    return SystemFunction036(buffer, bytes);
}
