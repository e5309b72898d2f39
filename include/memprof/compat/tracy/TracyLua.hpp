#include "../TracyLua.hpp"
