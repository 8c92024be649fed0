package resident

func (r *resident) alertJobs() []job { return nil }
