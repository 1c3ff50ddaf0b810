// Sobel's differences of three rows of three cells.

typedef VALUE(Y) Number;

typedef struct {
    Number along_row, down_column;
} Gradient;

INLINE Number weighted(Number first, Number middle, Number last) {
    return (first + last) + (middle + middle);
}

INLINE Gradient gradient_of(const Number *above, const Number *here, const Number *below) {
    const Gradient gradient = {
        weighted(above[2] - above[0], here[2] - here[0], below[2] - below[0]),
        weighted(below[0] - above[0], below[1] - above[1], below[2] - above[2]),
    };
    return gradient;
}
