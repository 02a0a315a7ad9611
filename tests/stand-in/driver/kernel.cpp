// One of the plugin's kernel files, at one LENGTH.
#include <platform.h>

#define QUOTED(file) #file
#define FILE_NAME(file) QUOTED(file)

namespace {
#include FILE_NAME(SOURCE)
}
