/* The bodies of the typed steps. Included once for each value type. */
#include "kernels/steps/conjugate_typed.h"
#include "kernels/steps/merge_typed.h"
#include "kernels/steps/structure_typed.h"
