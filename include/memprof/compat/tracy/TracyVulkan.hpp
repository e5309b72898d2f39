#include "../TracyVulkan.hpp"
