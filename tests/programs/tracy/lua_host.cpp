/* Runs the script of its first argument. With a second, every call is a zone. */
#include <fstream>
#include <lua5.4/lua.hpp>
#include <string>
#include <tracy/TracyLua.hpp>

#include "common.h"

int main(int argc, char **argv)
{
    std::string script;
    std::getline(std::ifstream(argv[1]), script, '\0');
    tracy::LuaRemove(&script[0]);
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    tracy::LuaRegister(state);
    lua_pushstring(state, script.c_str());
    lua_setglobal(state, "script");
    if (argc > 2)
        lua_sethook(state, tracy::LuaHook, LUA_MASKCALL | LUA_MASKRET, 0);
    ZoneScopedN("host");
    const bool failed =
        luaL_loadbuffer(state, script.data(), script.size(), "@game.lua") || lua_pcall(state, 0, 0, 0);
    if (failed)
        fprintf(stderr, "%s\n", lua_tostring(state, -1));
    lua_close(state);
    return failed;
}
