#include "query/push/http_client.h"

#include <curl/curl.h>

enum { CONNECT_SECONDS = 10, SILENT_SECONDS = 60, MOST_ANSWER_BYTES = 16 << 20 };

_Static_assert(sizeof((struct mp_post){0}).failure >= CURL_ERROR_SIZE, "libcurl writes its message there");

static CURL *curl;

static int must_end(void *data, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    (void)to_get, (void)to_send, (void)sent;
    return *((struct mp_post *)data)->cancelled || got > MOST_ANSWER_BYTES;
}

static long send_post(struct mp_post *post)
{
    static struct curl_slist no_waiting = {"Expect:", NULL},
                             headers = {"Content-Encoding: gzip", &no_waiting};
    if (!curl)
        curl = curl_easy_init();
    *post->failure = '\0';
    curl_easy_setopt(curl, CURLOPT_URL, post->url);
    curl_easy_setopt(curl, CURLOPT_USERNAME, post->user);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, post->password);
    if (post->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, post->ca_file);
    curl_easy_setopt(curl, CURLOPT_PROXY, post->is_direct ? "" : NULL);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "memprof/" MEMPROF_VERSION);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, &headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, post->gzipped);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)post->gzipped_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, post->answer);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, post->failure);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)SILENT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, must_end);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, post);
    CURLcode result = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);
    long status = 0;
    if (result == CURLE_OK)
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    else if (!*post->failure || result == CURLE_COULDNT_CONNECT || result == CURLE_OPERATION_TIMEDOUT)
        /* Their details hold a duration, so that an outage would look like a new error each time. */
        snprintf(post->failure, sizeof post->failure, "%s", curl_easy_strerror(result));
    return status;
}

static void disconnect(void)
{
    curl_easy_cleanup(curl);
    curl = NULL;
}

__attribute__((visibility("default"))) const struct mp_http_client mp_curl_client = {send_post, disconnect};
