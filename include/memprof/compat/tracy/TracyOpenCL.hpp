#include "../TracyOpenCL.hpp"
