/* Encodes a picture with libpng and with libjpeg. Its own only block is the pixels. */
#include "common.h"

#include <jpeglib.h>
#include <png.h>

enum { SIDE = 256, ROW_BYTES = SIDE * 3 };

SITE void save_lossless(const unsigned char *pixels, FILE *file)
{
    png_image image = {.version = PNG_IMAGE_VERSION, .width = SIDE, .height = SIDE, .format = PNG_FORMAT_RGB};
    CHECK(png_image_write_to_stdio(&image, file, 0, pixels, 0, NULL));
}

SITE void save_lossy(unsigned char *pixels, FILE *file)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct encoder = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&encoder);
    jpeg_stdio_dest(&encoder, file);
    encoder.image_width = encoder.image_height = SIDE;
    encoder.input_components = 3;
    encoder.in_color_space = JCS_RGB;
    jpeg_set_defaults(&encoder);
    jpeg_start_compress(&encoder, TRUE);
    for (unsigned char *row = pixels; encoder.next_scanline < SIDE; row += ROW_BYTES)
        jpeg_write_scanlines(&encoder, &row, 1);
    jpeg_finish_compress(&encoder);
    jpeg_destroy_compress(&encoder);
}

int main(void)
{
    unsigned char *pixels = keep(calloc(SIDE, ROW_BYTES));
    CHECK(setvbuf(stdout, NULL, _IONBF, 0) == 0);
    save_lossless(pixels, stdout);
    save_lossy(pixels, stdout);
    free(pixels);
    return 0;
}
