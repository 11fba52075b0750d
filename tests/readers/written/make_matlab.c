/* Writes matlab73.mat with the library matio: cc make_matlab.c -lmatio && ./a.out */
#include <matio.h>

static matvar_t *text(const char *name, size_t rows, size_t columns, char *letters) {
    return Mat_VarCreate(name, MAT_C_CHAR, MAT_T_UINT8, 2, (size_t[]){rows, columns}, letters, 0);
}

int main(void) {
    mat_t *file = Mat_CreateVer("matlab73.mat", NULL, MAT_FT_MAT73);
    size_t shape[] = {3, 2};
    double dense[] = {1, 0, 3, 0, 5, 6}, stored[] = {1, 3, 5, 6}, labels[] = {2, 1, 2};
    mat_uint32_t rows[] = {0, 2, 1, 2}, starts[] = {0, 2, 4};
    mat_sparse_t sparse = {4, rows, 4, starts, 3, 4, stored};
    matvar_t *names[] = {text(NULL, 1, 4, "TP53"), text(NULL, 1, 3, "MYC")};
    matvar_t *variables[] = {
        Mat_VarCreate("X", MAT_C_SPARSE, MAT_T_DOUBLE, 2, shape, &sparse, 0),
        Mat_VarCreate("dense", MAT_C_DOUBLE, MAT_T_DOUBLE, 2, shape, dense, 0),
        Mat_VarCreate("Y", MAT_C_DOUBLE, MAT_T_DOUBLE, 2, (size_t[]){3, 1}, labels, 0),
        Mat_VarCreate("feature_names", MAT_C_CELL, MAT_T_CELL, 2, (size_t[]){1, 2}, names, 0),
        text("sample_names", 3, 2, "abc1 3"),
    };
    for (int i = 0; i < 5; i++) Mat_VarWrite(file, variables[i], MAT_COMPRESSION_NONE);
    return Mat_Close(file);
}
