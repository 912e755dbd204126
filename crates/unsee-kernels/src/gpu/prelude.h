typedef struct { long long v[40]; } Arguments;
typedef union { float number; unsigned bits; } Single;

/* The gradient by a value or a weight lies at a fixed distance from it. */
#define BY(place) ((place) + a.v[1])

/* A NaN stays. */
HELPER float limited_exp(float x) { return expf(x < -60.f ? -60.f : x > 60.f ? 60.f : x); }

HELPER float from_bits(unsigned bits) { Single own; own.bits = bits; return own.number; }

HELPER float load_single(const float* place, int i) { return place[i]; }

HELPER void store_single(float* place, int i, float number) { place[i] = number; }

HELPER float load_bf16(const float* place, int i) { return from_bits((unsigned)((const unsigned short*)place)[i] << 16); }

/* To the nearest, and ties to even. */
HELPER void store_bf16(float* place, int i, float number) {
  Single own;
  own.number = number;
  ((unsigned short*)place)[i] = number != number ? 0x7fc0 : (own.bits + 0x7fff + (own.bits >> 16 & 1)) >> 16;
}
