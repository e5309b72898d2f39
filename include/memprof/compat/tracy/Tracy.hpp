#include "../Tracy.hpp"
