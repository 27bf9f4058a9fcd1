"""The simulator: a hierarchy over the splats, a graph network, and the integrator that it drives."""
