"""What another vector database needs: vectors to hold, and the reranking of the rows that it returns."""
