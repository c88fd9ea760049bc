"""The R2A method: motion graph, retriever, harmonizer and rectifier, joined by `Corrector`."""
