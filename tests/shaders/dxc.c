// Compiles HLSL files with the dxcompiler.dll beside it, and with the arguments that wgpu gives.
// The first line of a file is a comment that names its entry point. mingw has no dxcapi.h.
#include <d3dcommon.h>
#include <stdio.h>
#include <windows.h>

typedef struct {
    const void *text;
    SIZE_T size;
    UINT encoding;
} Source;

// The start of IDxcResult's table.
typedef struct {
    void *unknown[3];
    HRESULT (*GetStatus)(void *self, HRESULT *status);
    HRESULT (*GetResult)(void *self, ID3DBlob **code);
    HRESULT (*GetErrorBuffer)(void *self, ID3DBlob **text);
} *Result;

// The start of IDxcCompiler3's.
typedef struct {
    void *unknown[3];
    HRESULT (*Compile)(void *self, const Source *, const wchar_t **arguments, UINT32 count, void *includes,
                       const GUID *wanted, Result **result);
} *Compiler;

static const GUID COMPILER_CLASS = {0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
static const GUID COMPILER = {0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
static const GUID RESULT = {0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};

static BOOL compiles(Compiler *compiler, const char *path) {
    static char text[1 << 22];
    FILE *file = fopen(path, "rb");
    size_t size = file ? fread(text, 1, sizeof text - 1, file) : 0;
    BOOL is_whole = file && feof(file);
    if (file) fclose(file);
    text[size] = 0;
    wchar_t entry[256];
    if (!is_whole || sscanf(text, "// %255ls", entry) != 1) {
        printf("%s: it cannot be read, or names no entry point\n", path);
        return FALSE;
    }

    const wchar_t *arguments[] = {
        L"-E", entry, L"-T", L"cs_6_2", L"-HV", L"2018", L"-no-warnings", L"-Ges", L"-enable-16bit-types",
    };
    Source source = {text, size, CP_UTF8};
    Result *result;
    HRESULT status = (*compiler)->Compile(compiler, &source, arguments, ARRAYSIZE(arguments), NULL, &RESULT, &result);
    ID3DBlob *errors = NULL;
    if (SUCCEEDED(status)) {
        (*result)->GetStatus(result, &status);
        (*result)->GetErrorBuffer(result, &errors);
    }
    if (FAILED(status)) {
        int length = errors ? errors->lpVtbl->GetBufferSize(errors) : 0;
        printf("%s: error %#lx\n%.*s\n", path, status, length, errors ? (char *)errors->lpVtbl->GetBufferPointer(errors) : "");
    }
    return SUCCEEDED(status);
}

int main(int count, char **paths) {
    HMODULE library = LoadLibraryA("dxcompiler.dll");
    HRESULT (*create)(const GUID *, const GUID *, Compiler **) = (void *)GetProcAddress(library, "DxcCreateInstance");
    Compiler *compiler;
    if (!create || FAILED(create(&COMPILER_CLASS, &COMPILER, &compiler))) {
        printf("dxcompiler.dll does not load: error %lu\n", GetLastError());
        return 2;
    }
    int passed = 0;
    for (int at = 1; at < count; at++) passed += compiles(compiler, paths[at]);
    printf("DXC: %d passed, %d failed\n", passed, count - 1 - passed);
    return passed == 0 || passed < count - 1;
}
