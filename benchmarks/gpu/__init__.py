"""cudnn-gen beside PyTorch, cudnn-frontend and bare cffi, in one run on one GPU."""
