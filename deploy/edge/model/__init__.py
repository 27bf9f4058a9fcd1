"""The student model as kernels: a linear model, a GRU that corrects it, and the predictors built on both.

σ is a channel's standard deviation in the training logs. A *scale* is that of a predicted Student-t distribution.
"""
