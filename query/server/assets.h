/* Text files of the source tree that are built into the program: the viewer, and the cookbook. */
#ifndef MP_SERVER_ASSETS_H
#define MP_SERVER_ASSETS_H

struct mp_asset {
    const char *path, *text;
};

/* Generated at build time. It ends with a NULL path. */
extern const struct mp_asset mp_assets[];

/* By its folder and path in the source tree: "viewer", "lib/dom.js". NULL if there is none. */
const char *mp_asset_text(const char *folder, const char *path);

#endif
