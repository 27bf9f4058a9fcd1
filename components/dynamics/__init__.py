"""Models of how a healthy robot moves: the linear model, the teacher and the student."""
