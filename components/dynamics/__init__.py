"""Models of how a healthy robot moves: a linear prior, the teacher and the student."""
