package formats

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

// role is what a section's title says that it holds.
type role uint8

const (
	unknownRole role = iota
	// workRole says how the change is made, and taskListRole promises a list of tasks.
	workRole
	taskListRole
	// A bucket sorts a backlog by priority or status.
	bucketRole
	doneBucketRole
	blockedBucketRole
	// backgroundRole and testingRole are context and criteria, unless they turn out to hold work.
	backgroundRole
	testingRole
	// asideRole and criteriaRole never hold work.
	asideRole
	criteriaRole
)

func (r role) promisesWork() bool { return r == workRole || r == taskListRole }
func (r role) isBucket() bool     { return r >= bucketRole && r <= blockedBucketRole }
func (r role) isContext() bool    { return r >= backgroundRole }
func (r role) neverWork() bool    { return r >= asideRole }

// titled matches a title that opens with one of first, is one of whole, or ends in one of last, as a noun phrase does in both languages.
func titled(first, whole, last string) *lazy.Regexp {
	return lazy.Compile(`^(?:` + first + `)(?:\b|\p{Han}|$)|^(?:` + whole + `)$|(?:^|\s|\p{Han})(?:` + last + `)$`)
}

const never = `\x00`

// roles is tried in order, so that "Rollback plan" and "Verification steps" are no work.
var roles = []struct {
	role  role
	title *lazy.Regexp
}{
	{asideRole, titled(
		`future|out of scope|not in scope|non goals?|what (?:we re|we are|is|s) not|must not|rollback|alternatives?|open questions?|why|appendix|post (?:completion|mvp|implementation)|`+
			`after (?:complet\w+|merge)|follow ups?|deferred|surprises|outcomes|lessons|known (?:limitations|risks)|how to use|manual|未来|后续(?:计划|规划|工作|优化|扩展|迭代|事项|$)|回滚|附录|非目标|不做|暂不`,
		`(?:(?:project|additional|technical|business|story|problem|current|relevant|codebase) )?context|open (?:items|issues|points)|(?:prior|previous) work|progress(?: log| tracking| tracker| summary)?|(?:current )?status|notes?|review|risks?|concrete steps|idempotence|someday|maybe|icebox|ideas|won t (?:do|fix)|legend|`+
			`pre?requisites|references?|changelog|change log|dev notes|qa results|dev agent record|进度|进度跟踪|进度记录|当前进度|备注|说明|参考|参考资料|图例`,
		`background|risks|risk (?:assessment|analysis|register)|mitigations?|questions|decisions?(?: log| made)?|assumptions|considerations|considered|trade offs|retrospective|`+
			`to reproduce|reproduction(?: steps)?|current (?:state|behaviou?r|flow|implementation|architecture)|root causes?(?: analysis)?|`+
			`背景|上下文|风险|风险评估|风险分析|注意事项|现状|现状分析|根因|根因分析|决策|待确认问题|待确认事项`)},
	{criteriaRole, titled(
		`acceptance|success criteria|definition of done|done when|how to (?:verify|test)|验收`,
		`(?:final |end to end |automated |overall |post \w+ )?(?:verification|validation)(?: plan| steps| checklist| strategy| commands?| approach)?|verify|criteria|`+
			`(?:final|completion|review|qa|quality|testing|test) checklist|quality gates?|dod|验证(?:方[式法案]|步骤|计划|清单|命令)?`,
		`(?:acceptance|success|completion|exit|done|quality|verification|validation) criteria|验收标准|完成标准|成功标准|完成定义|验收条件`)},
	{testingRole, titled(never, `(?:unit |integration |e2e )?test(?:s|ing)?|测试`, `test(?:ing)? (?:plan|strategy|approach|cases|scenarios|requirements)|测试(?:计划|策略|方案|用例|验证|要点)`)},
	{doneBucketRole, titled(`已完成`, `(?:recently )?(?:done|completed?|finished|shipped|closed)(?: tasks| items| work| features)?`, never)},
	{blockedBucketRole, titled(never, `blocked|on hold|waiting|阻塞|已阻塞|搁置`, never)},
	{bucketRole, titled(
		`p\d{1,2}|(?:high|highest|medium|mid|low|lower|top|normal) priority|priority (?:high|medium|low)|[高中低]优先级|优先级 ?[高中低]`,
		`critical|urgent|important|normal|high|medium|low|now|next|next up|up next|later|soon|in progress|doing|active|pending|planned|open|not started|ready|backlog|`+
			`(?:must|should|could|nice to) haves?|(?:short|medium|mid|long|near) term|bugs|进行中|待办|待开始|未完成|计划中|紧急|短期|中期|长期`, never)},
	{taskListRole, titled(
		`step by step`, `to ?dos?|to ?do list|checklist|work|next actions|待办事项|待办清单`,
		`tasks|subtasks|steps|phases|stages|milestones|(?:task|work) (?:list|breakdown|items)|action items|implementation checklist|`+
			`任务|任务(?:列表|清单|分解|拆解|拆分)|步骤|里程碑|阶段|阶段划分`)},
	{workRole, titled(
		`plan of work|what (?:to|needs to|will) (?:do|build|change)|changes (?:required|needed|by|to)`, never,
		`plan|implementation(?: details| order| sequence| strategy| outline)?|changes|approach|solution|roadmap|fix(?:es)?|execution(?: order)?|modifications|workstreams|`+
			`计划|方案|实施|实现|实现细节|改动|变更|(?:修改|改动|变更|实施|实现)(?:内容|清单|点|顺序)|路线图`)},
	{backgroundRole, titled(
		`files? (?:to|changed|modified|affected|created)|problem|goals?|purpose|scope|motivation|introduction|table of contents|estimated|current|existing|related|key`, never,
		`overview|summary|goals?|objectives?|requirements|design|architecture|analysis|findings|dependencies|constraints|principles|notes|files|structure|stack|examples?|usage|`+
			`timeline|estimates?|metrics|resources|references|conclusion|benefits|impact|edge cases|glossary|story|`+
			`概述|概览|总结|摘要|目标|需求|设计|架构|分析|依赖|约束|原则|范围|文件|文件清单|结构|技术栈|示例|时间表|问题`)},
}

var (
	order = lazy.Compile(`^(?:add|create|implement|update|write|remove|delete|refactor|extract|move|rename|replace|wire|make|set up|define|extend|support|migrate|improve|upgrade|install|split|document|` +
		`(?:fix|build) (?:the|an?))\s|^(?:添加|新增|创建|更新|编写|删除|移除|重构|补齐|增加)`)
	// claim matches what is checked rather than done.
	claim = lazy.Compile(`(?i)^[^\pL]*(?:all|no|verify|confirm|check|ensure|test|run|users?)\b|\b(?:pass(?:es)?|works?|should|must|is|are|can|succeeds)\b|通过|正常|验证|确认`)
	// mayBeArea matches the titles that name a part of the work as often as a kind of section.
	mayBeArea      = lazy.Compile(`(?i)^[^\pL]*(?:manual|rollback|validation)[^\pL]*$`)
	changesNothing = lazy.Compile("(?i)^[^\\pL`]*(?:(?:read|inspect|look|review|run|re-?run|verify|confirm|check|commit|push|open a (?:pr|pull)|manually|navigate|click|launch)\\b|阅读|查看|运行|验证|确认|提交)")
	secondPart     = lazy.Compile(`\s*(?:[&/:：,，、—–]|\s-\s|\sand\s|\sfor\s|[与和及])`)
)

// isOrder reports whether a title tells someone what to do.
func isOrder(title string) bool {
	return order.MatchString(strings.ToLower(strings.TrimLeftFunc(title, isNoWord)))
}

// maxLabel is the most words that a title has when it only says what kind of section follows.
const maxLabel = 5

// roleOf takes a title without its number.
func roleOf(title string) role {
	title = strings.ToLower(markdown.WithoutRemarks(title[:min(len(title), 200)]))
	first := secondPart.Split(strings.TrimLeftFunc(title, isNoWord), 2)[0]
	words := strings.FieldsFunc(first, isNoWord)
	if label := strings.Join(words, " "); len(words) <= maxLabel && !isOrder(label) && !strings.Contains(first, "`") {
		for _, r := range roles {
			if r.title.MatchString(label) {
				return r.role
			}
		}
	}
	return unknownRole
}

func isNoWord(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// numbering is how a title counts itself: "Phase 2: Sessions", "2. Sessions" or "第二步：会话".
type numbering struct {
	// word is in small letters, and empty for a bare number.
	word, id, rest string
}

const (
	hanNumber   = `[一二三四五六七八九十]{1,3}`
	numberEnd   = `(?:\*\*|\])?(?:\\?[.):：、．）]|\s*[–—]|\s+-\s|\s|$)`
	stageNumber = `[A-Za-z]?\d{1,6}[A-Za-z]?(?:[.-]\d{1,6}[a-z]?){0,5}|[A-Z]|[IVX]{2,4}|(?i:one|two|three|four|five|six|seven|eight|nine|ten)`
)

var (
	afterWord = lazy.Compile(`^[^\pL\d]*(?:\d[\d.]*\s+)?(?:([A-Za-z]{2,12}(?: (?i:stream|package|group|item))?)(?:\s+#?|-)(` + stageNumber + `)` + numberEnd +
		`|([A-Za-z]{1,9})(\d{1,6}[a-z]?(?:\.\d{1,6})*)` + numberEnd +
		`|(阶段|步骤|任务|里程碑|迭代|修改|改动|模块|功能|修复)\s*(` + stageNumber + `|` + hanNumber + `)(?:` + numberEnd + `)?)`)
	beforeWord = lazy.Compile(`^[^\pL\d]*(?:\d[\d.]*\s+)?第\s*(\d{1,6}|` + hanNumber + `)\s*(阶段|步|部分|期|周|天|批)(?:` + numberEnd + `)?`)
	bareNumber = lazy.Compile(`^[^\pL\d]*(?:(\d{1,3}[a-z]?(?:\.\d{1,6}[a-z]?){0,5})(?:\x{fe0f}?\x{20e3}|` + numberEnd + `)|([A-H])[.)]\s|(` + hanNumber + `)[、.．])`)
	setOff     = lazy.Compile(`(?:[^\w\s]|^\W*[A-Z]\d[\d.]*)\s*$`)

	// stageWords count work, and notWorkWords anything but work. Any other word may do either.
	stageWords   = strings.Fields("phase step stage milestone task iteration sprint wave slice chunk batch pr commit workstream t m 阶段 步骤 步 任务 里程碑 迭代 期")
	notWorkWords = strings.Fields("option approach alternative solution scenario example risk decision question test case requirement appendix figure table " +
		"finding assumption constraint principle pattern flow level version revision review round session attempt cause ac fr nfr req sc tc adr q r v")
)

// numberingOf returns the zero value for a title with no number.
func numberingOf(title string) numbering {
	if m := beforeWord.FindStringSubmatch(title); m != nil {
		return numbering{m[2], arabic(m[1]), title[len(m[0]):]}
	}
	if m := afterWord.FindStringSubmatch(title); m != nil {
		n := numbering{strings.ToLower(m[1] + m[3] + m[5]), m[2] + m[4] + arabic(m[6]), title[len(m[0]):]}
		if len(m[3]) == 1 {
			n.id = strings.ToUpper(m[3]) + n.id
		}
		// "OAuth2 login" and "Add 3 routes" only look numbered.
		if slices.Contains(stageWords, n.word) || n.rest == "" || setOff.MatchString(m[0]) {
			return n
		}
	}
	if m := bareNumber.FindStringSubmatch(title); m != nil {
		return numbering{"", m[1] + m[2] + arabic(m[3]), title[len(m[0]):]}
	}
	return numbering{}
}

// arabic rewrites a Chinese number under a hundred, and leaves any other as it is.
func arabic(number string) string {
	digit := func(s string) int { return strings.Index("一二三四五六七八九", s)/len("一") + 1 }
	switch tens, units, hasTen := strings.Cut(number, "十"); {
	case number == "" || number[0] <= unicode.MaxASCII:
		return number
	case !hasTen:
		return strconv.Itoa(digit(number))
	case units == "":
		return strconv.Itoa(10 * digit(tens))
	default:
		return strconv.Itoa(10*digit(tens) + digit(units))
	}
}
