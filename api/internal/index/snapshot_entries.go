package index

import (
	"cmp"
	"math"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// Each write method below is followed by the read method that mirrors it, value for value. The order of
// the values is the snapshot's format, so any change to it needs a new snapshotVersion.

// entryWriter writes sources, sessions, runs and rows into blocks. All but rows are numbered in the order in
// which they are written, and later entries refer to them by number.
type entryWriter struct {
	blockWriter
	sessionNumbers map[*session]int64
	runNumbers     map[*run]int64
}

// prunedRun is written in place of the number of a run that has been pruned ahead of its tasks.
const prunedRun = -1

// entryReader reads what an entryWriter wrote.
type entryReader struct {
	blockReader
	table *table
	// sessions and runs are indexed by number.
	sessions []*session
	runs     []*run
	// runBuffer is reused for the runs of each row.
	runBuffer []*run
}

func (w *entryWriter) writeSources(sources *sourceTable) {
	w.writeLen(len(sources.entries))
	for _, entry := range sources.entries {
		w.writeString(string(entry.name))
	}
}

// readSources adds the sources to the table, where their order gives them the codes that they had.
func (r *entryReader) readSources() {
	for range r.readLen() {
		r.table.sources.ensure(tasklog.Source(r.readString()))
	}
}

func (w *entryWriter) writeSession(entry *session) {
	w.sessionNumbers[entry] = int64(len(w.sessionNumbers))
	w.writeString(entry.id)
	w.writeLen(len(entry.current))
	for _, id := range entry.current {
		w.writeUint(id)
	}
}

// readSession adds the session to the table.
func (r *entryReader) readSession() {
	entry := &session{}
	entry.id = r.readString()
	entry.current = make([]uint64, r.readLen())
	for i := range entry.current {
		entry.current[i] = r.readUint()
	}
	r.sessions = append(r.sessions, entry)
	r.table.sessions[entry.id] = entry
}

func (w *entryWriter) writeRun(entry *run) {
	w.runNumbers[entry] = int64(len(w.runNumbers))
	w.writeString(entry.id)
	w.writeString(string(entry.status))
	w.writeInt(int64(entry.source))
	w.writeInt(w.sessionNumbers[entry.session])
	w.writeUint(entry.revision)
	w.writeUint(entry.events)
	w.writeInt(entry.since)
	w.writeInt(entry.recorded)
	w.writeInt(int64(entry.unreadable))
	w.writeInt(int64(entry.notUnderstood))
	w.writeString(entry.agentVersion)
	w.writeLen(len(entry.otherSessionIDs))
	for id, revision := range entry.otherSessionIDs {
		w.writeString(id)
		w.writeUint(revision)
	}
	w.writeLabels(entry.labels)
	w.writeString(entry.origin.folder)
	w.writeString(entry.origin.commit)
	w.writeString(entry.origin.branch)
	w.writeString(entry.origin.user)
	w.writeInt(int64(entry.gaps))
	w.writeInt(int64(entry.lostRuns))
	w.writeCost(entry.cost)
}

// readRun adds the run to the table.
func (r *entryReader) readRun() {
	entry := &run{}
	entry.id = r.readString()
	entry.status = tasklog.RunStatus(r.readString())
	entry.source = sourceCode(r.readInt())
	entry.session = r.sessions[r.readInt()]
	entry.revision = r.readUint()
	entry.events = r.readUint()
	entry.since = r.readInt()
	entry.recorded = r.readInt()
	entry.unreadable = int(r.readInt())
	entry.notUnderstood = int(r.readInt())
	entry.agentVersion = r.readString()
	for range r.readLen() {
		id := r.readString()
		entry.addOtherSessionID(id, r.readUint())
	}
	entry.labels = r.readLabels()
	entry.origin = origin{folder: r.readString(), commit: r.readString(), branch: r.readString(), user: r.readString()}.shared()
	entry.gaps = int(r.readInt())
	entry.lostRuns = int(r.readInt())
	entry.cost = r.readCost()
	r.runs = append(r.runs, entry)
	r.table.attachRun(entry)
}

func (w *entryWriter) writeLabels(labels map[string]string) {
	w.writeLen(len(labels))
	for key, value := range labels {
		w.writeString(key)
		w.writeString(value)
	}
}

func (r *entryReader) readLabels() map[string]string {
	count := r.readLen()
	if count == 0 {
		return nil
	}
	labels := make(map[string]string, count)
	for range count {
		key := r.readString()
		labels[key] = r.readString()
	}
	return labels
}

// writeRow leaves out the row's links to other rows, which attaching it makes again.
func (w *entryWriter) writeRow(entry *row) {
	w.writeUint(entry.id)
	w.writeUint(entry.revision)
	w.writeUint(entry.firstSeq)
	w.writeInt(entry.since)
	w.writeInt(entry.lastEvent - entry.since) // the difference makes a shorter varint
	w.writeInt(entry.tokens)
	w.writeInt(w.sessionNumbers[entry.session])
	w.writeInt(int64(entry.class.status))
	w.writeInt(int64(entry.class.kind))
	w.writeInt(int64(entry.source))
	w.writeInt(int64(entry.pastStatuses))
	w.writeInt(int64(entry.duration))
	w.writeInt(int64(entry.copyRank))
	w.writeFlags(entry)
	w.writePacked(&entry.packed)
	w.writeRunSet(entry.runs)
	w.writeAttribution(entry.attribution)
}

// readRow fills in a zero row. It does not add the row to the table.
func (r *entryReader) readRow(entry *row) {
	entry.id = r.readUint()
	entry.revision = r.readUint()
	entry.firstSeq = r.readUint()
	entry.since = r.readInt()
	entry.lastEvent = entry.since + r.readInt()
	entry.tokens = r.readInt()
	entry.session = r.sessions[r.readInt()]
	entry.class.status = code(r.readInt())
	entry.class.kind = code(r.readInt())
	entry.source = sourceCode(r.readInt())
	entry.pastStatuses = stored.StatusSet(r.readInt())
	entry.duration = optionalMillis(r.readInt())
	entry.copyRank = copyRank(r.readInt())
	r.readFlags(entry)
	r.readPacked(&entry.packed)
	entry.runs = r.readRunSet()
	entry.attribution = r.readAttribution()
}

// flags lists the row's booleans in the order of their bits in a snapshot, from the lowest.
func (r *row) flags() [4]*bool {
	return [...]*bool{&r.class.hidden, &r.onlyEndSeen, &r.removed, &r.resumed}
}

func (w *entryWriter) writeFlags(entry *row) {
	var bits int64
	for i, flag := range entry.flags() {
		if *flag {
			bits |= 1 << i
		}
	}
	w.writeInt(bits)
}

func (r *entryReader) readFlags(entry *row) {
	bits := r.readInt()
	for i, flag := range entry.flags() {
		*flag = bits&(1<<i) != 0
	}
}

func (w *entryWriter) writePacked(p *packed) {
	w.writeString(p.data)
	w.writeInt(int64(p.textOffset))
	w.writeInt(int64(p.titleOffset))
	w.writeInt(int64(p.endingsOffset))
	w.writeInt(int64(p.alertsOffset))
}

func (r *entryReader) readPacked(p *packed) {
	p.data = r.readString()
	p.textOffset = uint32(r.readInt())
	p.titleOffset = uint32(r.readInt())
	p.endingsOffset = uint32(r.readInt())
	p.alertsOffset = uint32(r.readInt())
}

func (w *entryWriter) writeRunSet(runs *runSet) {
	w.writeLen(len(runs.all))
	for _, run := range runs.all {
		number, written := w.runNumbers[run]
		if !written {
			number = prunedRun
		}
		w.writeInt(number)
	}
}

func (r *entryReader) readRunSet() *runSet {
	r.runBuffer = r.runBuffer[:0]
	for range r.readLen() {
		number := r.readInt()
		if number != prunedRun {
			r.runBuffer = append(r.runBuffer, r.runs[number])
		}
	}
	return runSetOf(r.runBuffer)
}

// writeAttribution writes nil as an empty attribution.
func (w *entryWriter) writeAttribution(entry *attribution) {
	if entry == nil {
		entry = &attribution{}
	}
	w.writeString(entry.model)
	w.writeString(entry.workflow)
	w.writeLen(len(entry.shares))
	for _, share := range entry.shares {
		w.writeString(share.model)
		w.writeInt(share.tokens)
		w.writeInt(int64(share.agents))
		w.writeInt(int64(share.failedAgents))
	}
	w.writeSpent(entry.spent)
	w.writeLen(len(entry.spentByModel))
	for model, spent := range entry.spentByModel {
		w.writeString(model)
		w.writeSpent(&spent)
	}
}

func (r *entryReader) readAttribution() *attribution {
	model := r.readString()
	workflow := r.readString()
	var shares []modelShare
	for range r.readLen() {
		var share modelShare
		share.model = r.readString()
		share.tokens = r.readInt()
		share.agents = uint32(r.readInt())
		share.failedAgents = uint32(r.readInt())
		shares = append(shares, share)
	}
	spent := r.readSpent()
	var spentByModel map[string]tasklog.Spent
	for i := range r.readLen() {
		if i == 0 {
			spentByModel = map[string]tasklog.Spent{}
		}
		name := r.readString()
		spentByModel[name] = *cmp.Or(r.readSpent(), &tasklog.Spent{})
	}
	if workflow == "" && shares == nil && spent == nil {
		return r.table.modelAttribution(model)
	}
	return &attribution{model: model, workflow: workflow, shares: shares, spent: spent, spentByModel: spentByModel}
}

func (w *entryWriter) writeSpent(spent *tasklog.Spent) {
	if spent == nil {
		w.writeInt(unknownTokens)
		return
	}
	w.writeInt(spent.Input)
	w.writeInt(spent.Output)
	w.writeInt(spent.CacheRead)
	w.writeInt(spent.CacheWrite)
}

func (r *entryReader) readSpent() *tasklog.Spent {
	input := r.readInt()
	if input == unknownTokens {
		return nil
	}
	spent := &tasklog.Spent{Input: input}
	spent.Output = r.readInt()
	spent.CacheRead = r.readInt()
	spent.CacheWrite = r.readInt()
	return spent
}

// unknownUSD is written in place of a [stored.CostSpan.From] that is nil.
const unknownUSD = -1.0

func (w *entryWriter) writeCost(spans []stored.CostSpan) {
	w.writeLen(len(spans))
	for _, span := range spans {
		w.writeString(span.Conversation)
		w.writeUint(math.Float64bits(*cmp.Or(span.From, new(unknownUSD))))
		w.writeUint(math.Float64bits(span.First))
		w.writeUint(math.Float64bits(span.To))
		w.writeInt(span.MeterStart.UnixMilli())
		w.writeInt(span.At.UnixMilli())
	}
}

func (r *entryReader) readCost() []stored.CostSpan {
	var spans []stored.CostSpan
	for range r.readLen() {
		span := stored.CostSpan{Conversation: r.readString()}
		if from := math.Float64frombits(r.readUint()); from != unknownUSD {
			span.From = &from
		}
		span.First = math.Float64frombits(r.readUint())
		span.To = math.Float64frombits(r.readUint())
		span.MeterStart = time.UnixMilli(r.readInt()).UTC()
		span.At = time.UnixMilli(r.readInt()).UTC()
		spans = append(spans, span)
	}
	return spans
}
