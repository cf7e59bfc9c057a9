"""The SOAP optimizer: Adam in the eigenbasis of the gradient's row and column covariances."""

import numpy as np

MOMENTUM_RATE = 0.1
VARIANCE_RATE = 0.01
EIGENBASIS_INTERVAL = 40
WEIGHT_DECAY = 0.03


class SoapOptimizer:
    """Updates one weight matrix in place."""

    def __init__(self, weights: np.ndarray) -> None:
        row_count, column_count = weights.shape
        self.weights = weights
        self.step_count = 0
        self.momentum = np.zeros_like(weights)
        self.variance = np.zeros_like(weights)
        self.row_covariance = np.zeros((row_count, row_count), weights.dtype)
        self.column_covariance = np.zeros((column_count, column_count), weights.dtype)

    def apply_gradient(self, gradient: np.ndarray, learning_rate: float) -> None:
        self.momentum += MOMENTUM_RATE * (gradient - self.momentum)
        self.row_covariance += VARIANCE_RATE * (gradient @ gradient.T - self.row_covariance)
        self.column_covariance += VARIANCE_RATE * (gradient.T @ gradient - self.column_covariance)
        if self.step_count % EIGENBASIS_INTERVAL == 0:
            self.row_basis = np.linalg.eigh(self.row_covariance).eigenvectors
            self.column_basis = np.linalg.eigh(self.column_covariance).eigenvectors
        self.step_count += 1
        rotated_gradient = self.row_basis.T @ gradient @ self.column_basis
        rotated_momentum = self.row_basis.T @ self.momentum @ self.column_basis
        self.variance += VARIANCE_RATE * (rotated_gradient**2 - self.variance)
        unbiased_variance = self.variance / (1 - (1 - VARIANCE_RATE) ** self.step_count)
        rotated_step = rotated_momentum / (np.sqrt(unbiased_variance) + 1e-8)
        step = self.row_basis @ rotated_step @ self.column_basis.T
        self.weights -= learning_rate * (step + WEIGHT_DECAY * self.weights)
