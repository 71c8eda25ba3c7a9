module goreadlocktwice

go 1.19
