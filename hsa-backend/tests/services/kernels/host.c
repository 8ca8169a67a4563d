#include <stdio.h>

int main(void) {
#include "formats.h"
}
