// Leaks nothing, but uses the parts of the runtime that keep memory until the end.
#include <dlfcn.h>
#include <iconv.h>
#include <pwd.h>

#include <clocale>
#include <iostream>
#include <map>
#include <regex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "common.h"

static thread_local std::string scratch(100, 'x');

static void work()
{
    try {
        throw std::runtime_error(scratch + strerror(12345));
    } catch (const std::exception &error) {
        CHECK(std::regex_search(error.what(), std::regex("x+")));
    }
    CHECK(dlopen("no such library", RTLD_NOW) == nullptr);
}

int main()
{
    std::ios::sync_with_stdio(false);
    CHECK(setlocale(LC_ALL, "C.UTF-8") && setenv("ADDED", "1", 1) == 0 && getpwuid(0));
    std::cout.imbue(std::locale("C.UTF-8"));
    time_t now = time(nullptr);
    CHECK(localtime(&now) && iconv_close(iconv_open("UTF-16", "ISO-8859-2")) == 0);
    CHECK(dlopen("libsqlite3.so.0", RTLD_NOW | RTLD_GLOBAL) && dlclose(dlopen("libz.so.1", RTLD_NOW)) == 0);
    CHECK(fopen("/dev/null", "r") && fclose(fopen("/dev/zero", "r")) == 0);

    std::vector<std::thread> threads(4);
    for (auto &thread : threads)
        thread = std::thread(work);
    for (auto &thread : threads)
        thread.join();
    std::thread([text = std::string(200, 'y')] { pause(); }).detach();
    work();

    static auto *registry = new std::map<std::string, std::string *>;
    (*registry)["a key too long to be stored inline"] = new std::string[3];
    std::cout << registry->size() << std::endl;
}
