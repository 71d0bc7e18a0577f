/* The offsets in capitals are defined by the build, to suit the binding under test. */
#include "control.h"
#define LOST 4
#define GIB (1ULL << 30)
#define PARTITIONS setting("partitions", 1)
#define CARD(handle) (((long)(handle) - 1) / 8)
#define PARTITION(handle) (((long)(handle) - 1) % 8)
#define ON_CARD ENTER_CARD(CARD(h))
#define AT(type, record, offset) (*(type *)((char *)(record) + (offset)))

int amdsmi_init(u64 flags) { ENTER; puts("a library that talks on stdout"); fflush(stdout); return 0; }
int amdsmi_get_socket_handles(u32 *count, long *out) {
    ENTER;
    *count = setting("cards", 2);
    for (u32 i = 0; out && i < *count; i++) out[i] = *count - i; /* Not in bus order. */
    return 0;
}
int amdsmi_get_processor_handles(long socket, u32 *count, long *out) {
    ENTER;
    *count = PARTITIONS;
    for (u32 i = 0; out && i < *count; i++) out[i] = (socket - 1) * 8 + i + 1;
    return 0;
}
int amdsmi_get_gpu_device_bdf(void *h, u64 *out) { ON_CARD; *out = (0x20 + CARD(h)) << 8 | PARTITION(h); return 0; }
int amdsmi_get_gpu_device_uuid(void *h, u32 *size, char *out) { ON_CARD; sprintf(out, "uuid-%ld", CARD(h)); return 0; }
int amdsmi_get_gpu_asic_info(void *h, char *out) { ON_CARD; strcpy(out, "Fake MI300X"); return 0; }
int amdsmi_get_gpu_memory_total(void *h, int kind, u64 *out) { ON_CARD; *out = READING(192 * GIB / PARTITIONS); return 0; }
int amdsmi_get_gpu_memory_usage(void *h, int kind, u64 *out) { ON_CARD; *out = READING((20 + CARD(h)) * GIB); return 0; }
int amdsmi_get_gpu_activity(void *h, u32 *out) { ON_CARD; *out = PARTITION(h) ? 0 : setting("placeholders", 0) ? 65535 : 88; return 0; }
int amdsmi_get_temp_metric(void *h, int sensor, int metric, long long *out) {
    ON_CARD;
    if (sensor == 0) return 2;
    *out = setting("placeholders", 0) ? 65535 : sensor == 1 ? 87 : 66;
    return 0;
}
int amdsmi_get_power_info(void *h, void *out) {
    ON_CARD;
    memset(out, 0xff, POWER_SIZE);
    AT(u32, out, POWER_AVERAGE) = READING(540);
    return 0;
}
int amdsmi_get_power_info_v2(void *h, u32 sensor, void *out) { return amdsmi_get_power_info(h, out); }
int amdsmi_get_power_cap_info(void *h, u32 sensor, u64 *out) { ON_CARD; *out = READING(setting("cap", 750000000)); return 0; }
int amdsmi_get_energy_count(void *h, u64 *ticks, float *resolution, u64 *time) {
    ON_CARD; *ticks = READING(4000000); *resolution = 15.25; return 0;
}
int amdsmi_get_clock_info(void *h, int kind, u32 *out) { ON_CARD; *out = READING(kind ? 1300 : 2100); return 0; }
int amdsmi_get_gpu_total_ecc_count(void *h, u64 *out) { ON_CARD; out[0] = READING(5); out[1] = READING(1); return 0; }

#ifdef VIOLATION_SIZE
int amdsmi_get_violation_status(void *h, char *out) {
    ON_CARD;
    memset(out, 0xff, VIOLATION_SIZE);
    out[VIOLATION_POWER] = READING(1);
    out[VIOLATION_HBM] = READING(0);
    return 0;
}
#endif

static void describe(void *h, u32 pid, void *out) {
    AT(u32, out, PROCESS_PID) = pid;
    AT(u64, out, PROCESS_VRAM) = CARD(h) == 0 ? 19 * GIB : 0;
}
#ifdef PROCESS_HANDLES
int amdsmi_get_gpu_process_list(void *h, u32 *count, u32 *out) { ON_CARD; *count = 1; *out = 4001; return 0; }
int amdsmi_get_gpu_process_info(void *h, u32 pid, void *out) { ON_CARD; describe(h, pid, out); return 0; }
#else
int amdsmi_get_gpu_process_list(void *h, u32 *count, void *out) { ON_CARD; *count = 1; describe(h, 4001, out); return 0; }
#endif
