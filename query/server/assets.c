#include "query/server/assets.h"

#include <glib.h>

const char *mp_asset_text(const char *folder, const char *path)
{
    g_autofree char *wanted = g_strconcat(folder, "/", path, NULL);
    const struct mp_asset *asset = mp_assets;
    while (asset->path && !g_str_equal(asset->path, wanted))
        asset++;
    return asset->text;
}
