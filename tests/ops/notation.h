/* How the tests write a value: [TYPE] [col] [(SHAPE)] BODY.
 *
 *   2-3i                 a scalar
 *   [1 2]  [1 2;]        a vector; a matrix of one row
 *   [1 2; 3 4 | 5 6; 7 8]  a batch of two matrices; `col` makes them column-major
 *   {1 -; - 0}           a sparse matrix, "-" being absent
 *   (3 0){}  (9)[1]      a shape spelled out: no entries; nine ones
 *   i64[0 2]             a type other than the case's
 *
 * With a sample, which is m x n with z entries, these letters are dimensions, as is h, about half of m:
 *
 *   A  B  T              the sample; another like it; a thin n x m matrix
 *   (n 5)?  (n 5)??      random values; other random values
 *   i32(h)?m             random indices under m */
#pragma once

#include "tests/ops/samples.h"

/* `sample` may be NULL. Gives NULL where a random array would be too large. */
struct value *notation_read(const char *text, spx_dtype dtype, const struct sample *sample);
