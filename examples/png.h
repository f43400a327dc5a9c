/* Writes an RGB picture as a PNG file. It stores each row as it is, so it needs no compression library. */
#ifndef PNG_H
#define PNG_H

#include <stdint.h>
#include <stdio.h>

struct png {
    FILE *file;
    uint32_t crc;            /* Of the chunk so far. */
    uint32_t sum, sum_total; /* The halves of the pixels' Adler-32 checksum. */
};

static void png_bytes(struct png *png, const void *data, size_t length) {
    const uint8_t *bytes = data;
    fwrite(bytes, 1, length, png->file);
    for (size_t i = 0; i < length; i++) {
        png->crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++) png->crc = png->crc >> 1 ^ (png->crc & 1 ? 0xedb88320 : 0);
    }
}

static void png_number(struct png *png, uint32_t number) {
    png_bytes(png, (uint8_t[]){number >> 24, number >> 16, number >> 8, number}, 4);
}

static void png_begin_chunk(struct png *png, const char *name, uint32_t length) {
    png_number(png, length);
    png->crc = 0xffffffff;
    png_bytes(png, name, 4);
}

static void png_end_chunk(struct png *png) { png_number(png, ~png->crc); }

static void png_pixels(struct png *png, const uint8_t *bytes, size_t length) {
    png_bytes(png, bytes, length);
    for (size_t i = 0; i < length; i++) {
        png->sum = (png->sum + bytes[i]) % 65521;
        png->sum_total = (png->sum_total + png->sum) % 65521;
    }
}

/* Takes three bytes a pixel, top row first, in rows of at most 21,844 pixels. Returns 0, or -1 with errno set. */
static int png_write(const char *path, const uint8_t *rgb, uint32_t width, uint32_t height) {
    struct png png = {.file = fopen(path, "wb"), .sum = 1};
    if (!png.file) return -1;
    png_bytes(&png, "\x89PNG\r\n\x1a\n", 8);

    png_begin_chunk(&png, "IHDR", 13);
    png_number(&png, width);
    png_number(&png, height);
    png_bytes(&png, (uint8_t[]){8, 2, 0, 0, 0}, 5); /* 8-bit RGB, not interlaced. */
    png_end_chunk(&png);

    /* A zlib stream with one stored block a row. A row begins with its filter, which is 0 for none. */
    uint32_t block = 1 + 3 * width;
    png_begin_chunk(&png, "IDAT", 2 + height * (5 + block) + 4);
    png_bytes(&png, "\x78\x01", 2);
    for (uint32_t row = 0; row < height; row++) {
        png_bytes(&png, (uint8_t[]){row == height - 1, block, block >> 8, ~block, ~block >> 8}, 5);
        png_pixels(&png, (uint8_t[]){0}, 1);
        png_pixels(&png, rgb + (size_t)row * 3 * width, 3 * width);
    }
    png_number(&png, png.sum_total << 16 | png.sum);
    png_end_chunk(&png);

    png_begin_chunk(&png, "IEND", 0);
    png_end_chunk(&png);
    int failed = ferror(png.file);
    return fclose(png.file) || failed ? -1 : 0;
}

#endif
