// The fills and copies that OpenCL has no command for. A work-item moves pieces of 16 bytes, which
// `vload16` and `vstore16` do at any alignment.

// A pattern of up to 128 bytes, repeated so that a piece can start anywhere in it.
typedef struct { uchar bytes[144]; } Pattern;

__kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void fill(__global uchar* to, ulong to_offset, ulong bytes, ulong period, Pattern pattern) {
    to += to_offset;
    for (ulong at = get_global_id(0) * 16ul; at < bytes; at += get_global_size(0) * 16ul) {
        const uint phase = at % period;
        if (bytes - at >= 16) {
            vstore16(vload16(0, pattern.bytes + phase), 0, to + at);
        } else {
            for (uint i = 0; i < bytes - at; i++) to[at + i] = pattern.bytes[phase + i];
        }
    }
}

__kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void copy_rows(
    __global const uchar* from, ulong from_offset, ulong from_pitch,
    __global uchar* to, ulong to_offset, ulong to_pitch,
    ulong width, ulong height) {
    const ulong across = (width + 15) / 16;
    for (ulong piece = get_global_id(0); piece < across * height; piece += get_global_size(0)) {
        const ulong row = piece / across, at = piece % across * 16;
        __global const uchar* source = from + from_offset + row * from_pitch + at;
        __global uchar* target = to + to_offset + row * to_pitch + at;
        if (width - at >= 16) {
            vstore16(vload16(0, source), 0, target);
        } else {
            for (uint i = 0; i < width - at; i++) target[i] = source[i];
        }
    }
}
