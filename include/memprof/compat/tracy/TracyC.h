#include "../TracyC.h"
