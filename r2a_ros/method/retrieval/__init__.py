"""The motion graph, the candidate search, the GNN retriever and the harmonizing gate."""
