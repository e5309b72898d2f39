#include "../TracyOpenGL.hpp"
