"""The student model as kernels: a linear model, a GRU that corrects it, and the predictors built on both."""
