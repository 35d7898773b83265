include "../engine.pyx"
