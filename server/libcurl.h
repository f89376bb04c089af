// The functions of libcurl that windlass calls.
#pragma once

#include <curl/curl.h>

#include "base/shared_library.h"

namespace windlass::server {

inline constinit SharedLibrary libcurl("libcurl.so.4", "libcurl4");

WL_IMPORT(libcurl, curl_easy_cleanup);
WL_IMPORT(libcurl, curl_easy_getinfo);
WL_IMPORT(libcurl, curl_easy_init);
WL_IMPORT(libcurl, curl_easy_setopt);
WL_IMPORT(libcurl, curl_easy_strerror);
WL_IMPORT(libcurl, curl_global_init);
WL_IMPORT(libcurl, curl_multi_add_handle);
WL_IMPORT(libcurl, curl_multi_cleanup);
WL_IMPORT(libcurl, curl_multi_info_read);
WL_IMPORT(libcurl, curl_multi_init);
WL_IMPORT(libcurl, curl_multi_perform);
WL_IMPORT(libcurl, curl_multi_poll);
WL_IMPORT(libcurl, curl_multi_remove_handle);
WL_IMPORT(libcurl, curl_multi_strerror);
WL_IMPORT(libcurl, curl_slist_append);
WL_IMPORT(libcurl, curl_slist_free_all);

}  // namespace windlass::server
