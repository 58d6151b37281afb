/* alpha or beta, on its way to a kernel. */
#pragma once

struct scalar {
    double re, im;
    const void *resident; /* a value on the device, in place of the number */
};
